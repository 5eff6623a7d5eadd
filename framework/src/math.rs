//! Functions that give the same bits on every platform, for `f32` and `f64`.
//!
//! The standard library's `sin`, `powf` and the like call the platform's own maths library, and those round
//! differently. These are computed by the `libm` crate. Arithmetic, `sqrt`, `mul_add` and rounding are the same
//! everywhere as they are.
//!
//! ```
//! use purlin::math;
//!
//! let (across, along) = math::sin_cos(0.5_f32);
//! assert!((math::atan2(across, along) - 0.5).abs() < 1e-6);
//! ```

use std::ops::{Div, Mul};

/// `f32` or `f64`.
pub trait Float: sealed::Functions {}

impl Float for f32 {}
impl Float for f64 {}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*) = $libm:ident;)*) => {
        mod sealed {
            pub trait Functions: Copy + From<u8> + super::Mul<Output = Self> + super::Div<Output = Self> {
                $(fn $name($($argument: Self),*) -> Self;)*
            }

            impl Functions for f32 {
                $(#[inline] fn $name($($argument: Self),*) -> Self { libm::Libm::<Self>::$libm($($argument),*) })*
            }

            impl Functions for f64 {
                $(#[inline] fn $name($($argument: Self),*) -> Self { libm::Libm::<Self>::$libm($($argument),*) })*
            }
        }

        $($(#[$doc])* #[inline] pub fn $name<F: Float>($($argument: F),*) -> F { F::$name($($argument),*) })*
    };
}

functions! {
    /// The sine of an angle in radians.
    sin(x) = sin;
    /// The cosine of an angle in radians.
    cos(x) = cos;
    /// The tangent of an angle in radians.
    tan(x) = tan;
    /// The angle that has this sine, from −π/2 to π/2.
    asin(x) = asin;
    /// The angle that has this cosine, from 0 to π.
    acos(x) = acos;
    /// The angle that has this tangent, from −π/2 to π/2.
    atan(x) = atan;
    /// The angle from the X axis to a point, from −π to π.
    atan2(y, x) = atan2;
    /// The hyperbolic sine.
    sinh(x) = sinh;
    /// The hyperbolic cosine.
    cosh(x) = cosh;
    /// The hyperbolic tangent.
    tanh(x) = tanh;
    /// The inverse of [`sinh`].
    asinh(x) = asinh;
    /// The inverse of [`cosh`].
    acosh(x) = acosh;
    /// The inverse of [`tanh`].
    atanh(x) = atanh;
    /// e to this power.
    exp(x) = exp;
    /// 2 to this power.
    exp2(x) = exp2;
    /// `exp(x) - 1`, without losing precision near 0.
    exp_m1(x) = expm1;
    /// The natural logarithm.
    ln(x) = log;
    /// `ln(1 + x)`, without losing precision near 0.
    ln_1p(x) = log1p;
    /// The logarithm to base 2.
    log2(x) = log2;
    /// The logarithm to base 10.
    log10(x) = log10;
    /// `x` to the power of `y`.
    powf(x, y) = pow;
    /// The cube root.
    cbrt(x) = cbrt;
    /// The length of the hypotenuse.
    hypot(x, y) = hypot;
}

/// The sine and the cosine of an angle in radians.
#[inline]
pub fn sin_cos<F: Float>(x: F) -> (F, F) {
    (sin(x), cos(x))
}

/// The logarithm to any base.
#[inline]
pub fn log<F: Float>(x: F, base: F) -> F {
    ln(x) / ln(base)
}

/// `x` to a whole power, by repeated squaring.
#[inline]
pub fn powi<F: Float>(x: F, power: i32) -> F {
    let (mut product, mut square, mut left) = (F::from(1), x, power.unsigned_abs());
    while left > 0 {
        if left & 1 == 1 {
            product = product * square;
        }
        (square, left) = (square * square, left >> 1);
    }
    if power < 0 { F::from(1) / product } else { product }
}
