//! Text on its way in and out: reading and decoding users' files, and wording for messages.

pub mod address;
pub mod encoding;
pub mod file;
pub mod listing;
pub mod number;
pub mod printable;
pub mod suggest;
