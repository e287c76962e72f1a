"""`exp` and `tanh` in LLVM, good to a few units in the last place.

NumPy's own loops for them are not vectorised in float64 unless the processor has AVX-512, and
would then take half the time of a small recurrent net.
"""

import math

import numpy as np

# x = k ln 2 + r, with |r| < 0.35, where the Taylor series of expm1(r) is short. Adding `shift`
# rounds to the integer k, and leaves it in the low bits, from which 2**k is put together.
_SOURCE = """
define internal {{{t}, {t}}} @reduce.{t}({t} %x) alwaysinline {{
  %shifted = call {t} @llvm.fmuladd({t} %x, {t} {log2e}, {t} {shift})
  %k = fsub {t} %shifted, {shift}
  %rough = call {t} @llvm.fmuladd({t} %k, {t} {ln2_high}, {t} %x)
  %r = call {t} @llvm.fmuladd({t} %k, {t} {ln2_low}, {t} %rough)
  %p{degree} = fadd {t} {last}, -0.0
  {horner}
  %expm1 = fmul {t} %p1, %r
  %half = insertvalue {{{t}, {t}}} poison, {t} %k, 0
  %both = insertvalue {{{t}, {t}}} %half, {t} %expm1, 1
  ret {{{t}, {t}}} %both
}}
define internal {t} @power_of_two.{t}({t} %k) alwaysinline {{
  %shifted = fadd {t} %k, {biased_shift}
  %bits = bitcast {t} %shifted to {i}
  %moved = shl {i} %bits, {mantissa}
  %power = bitcast {i} %moved to {t}
  ret {t} %power
}}
define internal {t} @exp.{t}({t} %x) alwaysinline {{
  %is_high = fcmp ogt {t} %x, {reach}
  %below = select i1 %is_high, {t} {reach}, {t} %x
  %is_low = fcmp olt {t} %x, {negative_reach}
  %within = select i1 %is_low, {t} {negative_reach}, {t} %below
  %both = call {{{t}, {t}}} @reduce.{t}({t} %within)
  %k = extractvalue {{{t}, {t}}} %both, 0
  %expm1 = extractvalue {{{t}, {t}}} %both, 1
  ; 2**k is applied in two halves, so that the result overflows and underflows as it should.
  %halved = fmul {t} %k, 0.5
  %first = call {t} @llvm.floor({t} %halved)
  %second = fsub {t} %k, %first
  %a = call {t} @power_of_two.{t}({t} %first)
  %b = call {t} @power_of_two.{t}({t} %second)
  %part = call {t} @llvm.fmuladd({t} %expm1, {t} %a, {t} %a)
  %exp = fmul {t} %part, %b
  ret {t} %exp
}}
define internal {t} @tanh.{t}({t} %x) alwaysinline {{
  %size = call {t} @llvm.fabs({t} %x)
  %is_flat = fcmp ogt {t} %size, 20.0
  %within = select i1 %is_flat, {t} 20.0, {t} %size
  %twice = fadd {t} %within, %within
  %both = call {{{t}, {t}}} @reduce.{t}({t} %twice)
  %k = extractvalue {{{t}, {t}}} %both, 0
  %expm1 = extractvalue {{{t}, {t}}} %both, 1
  %power = call {t} @power_of_two.{t}({t} %k)
  %less = fsub {t} %power, 1.0
  %above = call {t} @llvm.fmuladd({t} %expm1, {t} %power, {t} %less)
  %below = fadd {t} %above, 2.0
  %ratio = fdiv {t} %above, %below
  %tanh = call {t} @llvm.copysign({t} %ratio, {t} %x)
  ret {t} %tanh
}}
"""


def _source(t: str, dtype: type, degree: int) -> str:
    def number(x: float) -> str:
        return f"0x{np.float64(dtype(x)).view(np.uint64):016X}"

    info = np.finfo(dtype)
    shift, reach, high = 1.5 * 2.0**info.nmant, 0.9 * info.maxexp, 355 / 512  # ln 2, to 9 bits
    terms = {n: number(1 / math.factorial(n)) for n in reversed(range(1, degree))}
    horner = [
        f"%p{n} = call {t} @llvm.fmuladd({t} %p{n + 1}, {t} %r, {t} {term})"
        for n, term in terms.items()
    ]
    numbers = {"log2e": 1 / math.log(2), "shift": shift, "biased_shift": shift + info.maxexp - 1}
    numbers |= {"ln2_high": -high, "ln2_low": 2.1219444005469058e-4}  # they add up to -ln 2
    numbers |= {"reach": reach, "negative_reach": -reach, "last": 1 / math.factorial(degree)}
    settings = {"t": t, "i": f"i{info.bits}", "mantissa": info.nmant, "degree": degree}
    constants = {name: number(x) for name, x in numbers.items()}
    return _SOURCE.format(horner="\n".join(horner), **settings, **constants)


SOURCE = _source("double", np.float64, 13) + _source("float", np.float32, 7)
