//! Kernels and random numbers that give the same bits on every CPU and at any thread count.
//!
//! The standard library's `exp` and `ln` come from the platform and differ in their last bit, and a
//! parallel sum depends on thread scheduling. Everything here fixes the order of its
//! operations instead, and uses only those that IEEE 754 defines exactly.

mod binomial;
pub mod bisect;
pub mod matrix;
pub mod normal;
mod product;
pub mod random;
pub mod real;
mod register;
pub mod simd;
pub mod special;
pub mod student;
pub mod sum;
pub mod weights;
