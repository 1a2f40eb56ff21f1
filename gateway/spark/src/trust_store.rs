//! Writes certificates as a JKS store, since Java takes no PEM.

use sha1::{Digest, Sha1};

/// It only seals the store, which holds nothing secret.
const PASSWORD: &str = "howdah";

/// `certificates` are in DER.
pub(crate) fn jks(certificates: &[impl AsRef<[u8]>]) -> Vec<u8> {
    const CERTIFICATE_ENTRY: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    // Its mark, and its version.
    let mut store = b"\xfe\xed\xfe\xed\0\0\0\x02".to_vec();
    store.extend((certificates.len() as u32).to_be_bytes());
    for (number, certificate) in certificates.iter().enumerate() {
        let made_at = [0; 8];
        store.extend(CERTIFICATE_ENTRY.to_be_bytes());
        store.extend(text(&format!("gateway-{number}")));
        store.extend(made_at);
        store.extend(text("X.509"));
        store.extend((certificate.as_ref().len() as u32).to_be_bytes());
        store.extend(certificate.as_ref());
    }
    let password: Vec<_> = PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let seal = Sha1::new().chain_update(password).chain_update("Mighty Aphrodite");
    let seal = seal.chain_update(&store).finalize();
    store.extend(seal);
    store
}

/// An `ssl-client.xml` that names the store in `file`.
pub(crate) fn settings(file: &str) -> String {
    let property = |name: &str, value: &str| {
        let value = value.replace('&', "&amp;").replace('<', "&lt;");
        format!(
            "<property><name>ssl.client.truststore.{name}</name><value>{value}</value></property>"
        )
    };
    let properties = property("location", file) + &property("password", PASSWORD);
    format!("<configuration>{properties}</configuration>")
}
