"""A page in a headless browser, used with mouse, fingers and keys as a reader would."""

import os
import shutil

import pytest

webdriver = pytest.importorskip("selenium.webdriver")
from selenium.webdriver.common.actions.action_builder import ActionBuilder  # noqa: E402
from selenium.webdriver.support.wait import WebDriverWait  # noqa: E402

Keys = webdriver.Keys
DESKTOP, PHONE = (1100, 750), (390, 750)


def find_program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = find_program("chromium", "chromium-browser")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in flags:
        options.add_argument(f"--{flag}")
    options.enable_bidi = True
    return webdriver.Chrome(options, webdriver.ChromeService(find_program("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = find_program("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.enable_bidi = True
    return webdriver.Firefox(options, webdriver.FirefoxService(find_program("geckodriver")))


class Page:
    def __init__(self, driver):
        self.driver, self.errors = driver, []
        driver.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))

    def open(self, file, size):
        viewport = dict(zip(("width", "height"), size))
        self.driver.switch_to.default_content()
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, viewport)
        self.driver.get(file.as_uri())

    def wait_for(self, selector):
        WebDriverWait(self.driver, 30, 0.05).until(lambda _: self.all(selector))

    def all(self, selector):
        """The visible elements that match."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].filter((x) => x.checkVisibility())"
        )
        return self.driver.execute_script(script, selector)

    def one(self, selector):
        return self.all(selector)[0]

    def text(self, element):
        element = self.one(element) if isinstance(element, str) else element
        return " ".join(
            self.driver.execute_script("return arguments[0].innerText", element).split()
        )

    def texts(self, selector):
        return self.driver.execute_script(
            "return arguments[0].map((x) => x.innerText)", self.all(selector)
        )

    def titles(self):
        return self.texts(".box b")

    def box(self, title):
        return self.all(".box")[self.titles().index(title)]

    def press_button(self, text):
        self.click(self.all("button")[self.texts("button").index(text)])

    def rectangles(self, elements):
        """Left, top, right and bottom on the screen."""
        script = "return arguments[0].map((x) => x.getBoundingClientRect())"
        found = self.driver.execute_script(script, elements)
        return [[x[side] for side in ("left", "top", "right", "bottom")] for x in found]

    def point_in(self, element, across=0.5, down=0.5):
        ((left, top, right, bottom),) = self.rectangles([element])
        return round(left + across * (right - left)), round(top + down * (bottom - top))

    def gesture(self, kind, *tracks, press=True):
        """Move each pointer, a "mouse" or a finger ("touch"), along its track of points."""
        actions = ActionBuilder(self.driver, duration=0)
        for i, (first, *rest) in enumerate(tracks):
            pointer = actions.add_pointer_input(kind, f"{kind} {i}")
            pointer.create_pointer_move(0, *first)
            if press:
                pointer.create_pointer_down(button=0)
            for point in rest:
                pointer.create_pointer_move(0, *point)
            if press:
                pointer.create_pointer_up(0)
        actions.perform()
        # Chromium hands a finger's events to the page with the next frame.
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def click(self, element, kind="mouse"):
        self.gesture(kind, [self.point_in(element)])

    def keys(self, *keys, shift=False):
        chain = webdriver.ActionChains(self.driver)
        chain = chain.key_down(Keys.SHIFT) if shift else chain
        chain.send_keys(*keys)
        (chain.key_up(Keys.SHIFT) if shift else chain).perform()

    def fill(self, element, text):
        element.clear()
        element.send_keys(text)

    def focused(self):
        return self.driver.switch_to.active_element

    def find(self, name):
        self.fill(self.one("#search"), name + Keys.ENTER)

    def cell(self, section, shape, row, column, kind="mouse"):
        """The index and the number that the page gives for one cell of a heat map."""
        grid = self.one(f"section.{section} .grid")
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", grid)
        point = self.point_in(grid, (column + 0.5) / shape[1], (row + 0.5) / shape[0])
        self.gesture(kind, [point], press=kind == "touch")
        return self.readout(section)

    def readout(self, section):
        index, value = self.text(f"section.{section} output").split(" = ")
        return tuple(map(int, index.strip("[]").split(", "))), float(value)

    def arrow_points(self):
        """Points along each arrow that is drawn, on the screen."""
        return self.driver.execute_script("""
            return [...document.querySelectorAll("g[display=inline] .line")].map((line) =>
              Array.from({length: 61}, (_, k) => {
                const {x, y} = line.getPointAtLength(k / 60 * line.getTotalLength());
                const point = new DOMPoint(x, y).matrixTransform(line.getScreenCTM());
                return [point.x, point.y];
              }))""")

    def arrow_tips(self):
        """What the page says when the mouse is on each arrow."""
        tips = []
        for points in self.arrow_points():
            self.gesture("mouse", [tuple(map(round, points[30]))], press=False)
            tips += self.texts("#tip")
        return tips
