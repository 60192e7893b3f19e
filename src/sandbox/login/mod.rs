//! Lends a copy of the user's login to an agent program, and keeps the two in step.
//!
//! A refresh token may work only once, so a copy normally lacks it. A program whose access token
//! has been refused starts again with the refresh lock, which one program on the machine holds at a
//! time. The others then get the access token that it has fetched.

mod copy;
pub mod keeper;
mod loan;
mod locks;

pub use keeper::Renewal;
pub use loan::Loan;
