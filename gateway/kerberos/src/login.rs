//! Tickets from the gateway's keytab, and the check of its clients' tickets.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use howdah_common::{Error, Kind, Result};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::gss::{
    self, AcceptedTicket, CredentialUsage, GssContext, GssCredential, GssName, Mechanism,
};

/// `[kerberos]` in `howdah.toml`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KerberosSettings {
    /// Such as `howdah/edge.example.com@EXAMPLE.COM`.
    pub principal: String,
    pub keytab: PathBuf,
}

/// Calls that may ask the KDC run off the async threads.
#[derive(Clone)]
pub struct Login(Arc<KerberosIdentity>);

struct KerberosIdentity {
    principal: String,
    keytab: String,
    /// The name of a ticket cache that never leaves this process.
    cache: String,
}

impl Login {
    /// Contacts nothing, so a gateway starts while the KDC is down too.
    pub fn new(KerberosSettings { principal, keytab }: &KerberosSettings) -> Result<Self> {
        gss::library()?;
        if !principal.contains('@') {
            return Err(Error::invalid(format!("the principal `{principal}` has no realm"))
                .hint("write it in full, as `klist -k` prints it for the keytab"));
        }
        std::fs::File::open(keytab).map_err(|error| {
            Error::invalid(format!("cannot read the keytab {}: {error}", keytab.display()))
                .caused_by(error)
        })?;
        Ok(Self(Arc::new(KerberosIdentity {
            principal: principal.clone(),
            keytab: std::path::absolute(keytab)?.to_string_lossy().into(),
            cache: format!("MEMORY:howdah-{}", uuid::Uuid::new_v4()),
        })))
    }

    pub fn principal(&self) -> &str {
        &self.0.principal
    }

    pub fn keytab(&self) -> &str {
        &self.0.keytab
    }

    /// For another user of the GSSAPI library in this process.
    pub fn cache(&self) -> &str {
        &self.0.cache
    }

    /// Makes sure of a valid ticket.
    pub async fn check(&self) -> Result<()> {
        let identity = self.0.clone();
        spawn_blocking(move || {
            identity.ticket(&identity.cache)?;
            Ok(())
        })
        .await?
    }

    /// Puts a brand-new ticket in a file, for a program's `KRB5CCNAME`.
    pub async fn write_ticket(&self, file: &Path) -> Result<()> {
        let identity = self.0.clone();
        let file = file.to_owned();
        spawn_blocking(move || {
            let _ = std::fs::remove_file(&file);
            identity.ticket(&format!("FILE:{}", file.display()))?;
            Ok(())
        })
        .await?
    }

    /// The token for an `Authorization: Negotiate` header to the web server on `host`.
    pub async fn negotiate(&self, host: &str) -> Result<Vec<u8>> {
        let target = format!("HTTP@{host}");
        let (_, token) = self.start(target, GssName::service, Mechanism::Spnego).await?;
        Ok(token)
    }

    /// Starts SASL's GSSAPI exchange with the service `principal`, and gives its first token.
    pub async fn initiate(&self, principal: &str) -> Result<(GssContext, Vec<u8>)> {
        self.start(principal.into(), GssName::principal, Mechanism::Kerberos).await
    }

    /// Checks a client's `Negotiate` token against the keytab's `HTTP/` keys.
    pub async fn accept(&self, token: Vec<u8>) -> Result<AcceptedTicket> {
        let identity = self.0.clone();
        let accepted = spawn_blocking(move || {
            // With no host, the name stands for that service on any host.
            let name = GssName::service("HTTP")?;
            let store = [("keytab", &*identity.keytab)];
            gss::accept(&GssCredential::acquire(&name, CredentialUsage::Accept, &store)?, &token)
        });
        accepted.await?.map_err(|error| {
            Error::new(Kind::Unauthenticated, format!("the Kerberos ticket was refused: {error}"))
                .caused_by(error)
        })
    }

    async fn start(
        &self,
        target: String,
        name: fn(&str) -> Result<GssName>,
        mechanism: Mechanism,
    ) -> Result<(GssContext, Vec<u8>)> {
        let identity = self.0.clone();
        spawn_blocking(move || {
            let mut context =
                GssContext::new(identity.ticket(&identity.cache)?, name(&target)?, mechanism);
            let token = context.step(&[]).map_err(|error| {
                error.context(format!("cannot get a Kerberos ticket for {target}"))
            })?;
            Ok((context, token))
        })
        .await?
    }
}

impl KerberosIdentity {
    fn ticket(&self, cache: &str) -> Result<GssCredential> {
        let store = [("client_keytab", &*self.keytab), ("ccache", cache)];
        GssCredential::acquire(
            &GssName::principal(&self.principal)?,
            CredentialUsage::Initiate,
            &store,
        )
        .map_err(|error| {
            error
                .context(format!("cannot log in as {}", self.principal))
                .hint(format!("try `kinit -kt {} {}`", self.keytab, self.principal))
        })
    }
}
