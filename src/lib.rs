//! effortlab.

mod numeric;
