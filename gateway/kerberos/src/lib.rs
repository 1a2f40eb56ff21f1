//! The gateway's Kerberos identity.
//!
//! MIT's GSSAPI library is loaded on first use, so a machine without it builds and runs everything
//! else. It takes tickets from the keytab by itself, and new ones halfway through their life.

mod gss;
mod login;

pub use self::{
    gss::{AcceptedTicket, GssContext},
    login::{KerberosSettings, Login},
};
