//! Vector registers behind one interface, so that one kernel serves each CPU and precision.

#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// Some numbers side by side.
///
/// # Safety
///
/// It must be laid out as `[T; LANES]`. Its methods may be called only on a CPU that has the register.
#[allow(clippy::missing_safety_doc)]
pub unsafe trait Register<T>: Copy {
    const LANES: usize = size_of::<Self>() / size_of::<T>();

    unsafe fn splat(value: T) -> Self;

    /// `self · factor + sum`, rounded once.
    unsafe fn fused(self, factor: Self, sum: Self) -> Self;
}

/// The registers that hold a type of number.
pub trait Registers: Sized {
    /// The one that every CPU of this architecture has.
    type Baseline: Register<Self>;
    #[cfg(target_arch = "x86_64")]
    type Avx2: Register<Self>;
    #[cfg(target_arch = "x86_64")]
    type Avx512: Register<Self>;
}

macro_rules! registers {
    ($type:ty: $($name:ident = $register:ty, $splat:expr, $fused:expr;)*) => {
        impl Registers for $type {
            $(type $name = $register;)*
        }
        $(
            // SAFETY: a register is its numbers in order, and nothing else.
            #[allow(unused_unsafe)]
            unsafe impl Register<$type> for $register {
                #[inline(always)]
                unsafe fn splat(value: $type) -> Self {
                    // SAFETY: the caller knows that the CPU has the register.
                    unsafe { $splat(value) }
                }

                #[inline(always)]
                unsafe fn fused(self, factor: Self, sum: Self) -> Self {
                    // SAFETY: as above.
                    unsafe { $fused(self, factor, sum) }
                }
            }
        )*
    };
}

#[cfg(target_arch = "x86_64")]
registers! { f32:
    Baseline = f32, std::convert::identity, f32::mul_add;
    Avx2 = __m256, _mm256_set1_ps, _mm256_fmadd_ps;
    Avx512 = __m512, _mm512_set1_ps, _mm512_fmadd_ps;
}
#[cfg(target_arch = "x86_64")]
registers! { f64:
    Baseline = f64, std::convert::identity, f64::mul_add;
    Avx2 = __m256d, _mm256_set1_pd, _mm256_fmadd_pd;
    Avx512 = __m512d, _mm512_set1_pd, _mm512_fmadd_pd;
}

#[cfg(target_arch = "aarch64")]
registers! { f32: Baseline = float32x4_t, vdupq_n_f32, |a, b, sum| vfmaq_f32(sum, a, b); }
#[cfg(target_arch = "aarch64")]
registers! { f64: Baseline = float64x2_t, vdupq_n_f64, |a, b, sum| vfmaq_f64(sum, a, b); }

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
registers! { f32: Baseline = f32, std::convert::identity, f32::mul_add; }
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
registers! { f64: Baseline = f64, std::convert::identity, f64::mul_add; }
