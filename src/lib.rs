//! effortlab.
