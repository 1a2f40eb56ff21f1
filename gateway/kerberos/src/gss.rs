//! Safe handles over the few calls of GSSAPI's C interface (RFC 2744) that Howdah needs.
//!
//! Every `unsafe` call here passes pointers to values that outlive it, and handles that the library
//! made and that their one owner has not yet released.

#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char, c_int, c_void},
    ptr::{null, null_mut},
    slice,
    sync::LazyLock,
};

use howdah_common::{Error, Result};

type Handle = *mut c_void;

#[repr(C)]
struct GssBuffer {
    length: usize,
    value: *const u8,
}

#[repr(C)]
struct Oid {
    length: u32,
    elements: *const u8,
}

#[repr(C)]
struct CredentialStoreEntry {
    key: *const c_char,
    value: *const c_char,
}

#[repr(C)]
struct CredentialStore {
    count: u32,
    elements: *const CredentialStoreEntry,
}

const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const SPNEGO: &[u8] = b"\x2b\x06\x01\x05\x05\x02";
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";
const HOST_SERVICE_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";
const CONTINUE_NEEDED: u32 = 1;
const ERROR_BITS: u32 = 0xffff_0000;
const FOR_EVER: u32 = u32::MAX;
/// Mutual authentication, replay and sequence checks, confidentiality and integrity.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;

/// Each function also takes a pointer to a minor status first, and returns a major one.
macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        pub struct GssLibrary {
            $($name: unsafe extern "C" fn(*mut u32, $($argument),*) -> u32,)*
            _loaded: libloading::Library,
        }

        fn load() -> Result<GssLibrary, libloading::Error> {
            unsafe {
                let loaded = libloading::Library::new("libgssapi_krb5.so.2")?;
                Ok(GssLibrary { $($name: *loaded.get(stringify!($name))?,)* _loaded: loaded })
            }
        }
    };
}

functions! {
    gss_import_name(*const GssBuffer, *const Oid, *mut Handle);
    gss_display_name(Handle, *mut GssBuffer, Handle);
    gss_release_name(*mut Handle);
    gss_acquire_cred_from(
        Handle, u32, Handle, c_int, *const CredentialStore, *mut Handle, Handle, Handle
    );
    gss_release_cred(*mut Handle);
    gss_init_sec_context(
        Handle, *mut Handle, Handle, *const Oid, u32, u32, Handle, *const GssBuffer, Handle,
        *mut GssBuffer, Handle, Handle
    );
    gss_accept_sec_context(
        *mut Handle, Handle, *const GssBuffer, Handle, *mut Handle, Handle, *mut GssBuffer, Handle,
        Handle, Handle
    );
    gss_delete_sec_context(*mut Handle, Handle);
    gss_wrap(Handle, c_int, u32, *const GssBuffer, Handle, *mut GssBuffer);
    gss_unwrap(Handle, *const GssBuffer, *mut GssBuffer, Handle, Handle);
    gss_release_buffer(*mut GssBuffer);
    gss_display_status(u32, c_int, Handle, *mut u32, *mut GssBuffer);
}

pub fn library() -> Result<&'static GssLibrary> {
    static LIBRARY: LazyLock<Result<GssLibrary, libloading::Error>> = LazyLock::new(load);
    LIBRARY.as_ref().map_err(|error| {
        Error::unsupported(format!("Kerberos needs MIT's libgssapi_krb5: {error}"))
            .hint("install libgssapi-krb5-2 (Debian, Ubuntu) or krb5-libs (Red Hat)")
    })
}

/// Calls a function, and gives its major status or the library's own words for the failure.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        library().and_then(|library| {
            let mut minor = 0;
            let major = unsafe { (library.$name)(&mut minor, $($argument),*) };
            if major & ERROR_BITS == 0 { Ok(major) } else { Err(failure(library, major, minor)) }
        })
    };
}

/// Counts as an outage, since the KDC may be away and a keytab can be fixed while work waits.
fn failure(library: &GssLibrary, major: u32, minor: u32) -> Error {
    let describe = |status, kind| {
        let mut text = GssOutput::new();
        unsafe {
            (library.gss_display_status)(&mut 0, status, kind, null_mut(), &mut 0, &mut text.0)
        };
        String::from_utf8_lossy(&text.to_vec()).into_owned()
    };
    Error::unavailable(if minor == 0 { describe(major, 1) } else { describe(minor, 2) })
}

fn buffer(bytes: &[u8]) -> GssBuffer {
    GssBuffer { length: bytes.len(), value: bytes.as_ptr() }
}

fn oid(bytes: &'static [u8]) -> Oid {
    Oid { length: bytes.len() as u32, elements: bytes.as_ptr() }
}

/// A buffer that the library fills.
struct GssOutput(GssBuffer);

impl GssOutput {
    fn new() -> Self {
        Self(GssBuffer { length: 0, value: null() })
    }

    fn to_vec(&self) -> Vec<u8> {
        if self.0.value.is_null() {
            return Vec::new();
        }
        unsafe { slice::from_raw_parts(self.0.value, self.0.length) }.to_vec()
    }
}

impl Drop for GssOutput {
    fn drop(&mut self) {
        let _ = call!(gss_release_buffer(&mut self.0));
    }
}

pub struct GssName(Handle);

impl GssName {
    pub fn principal(text: &str) -> Result<Self> {
        Self::import(text, PRINCIPAL_NAME)
    }

    /// Such as `HTTP@host`.
    pub fn service(text: &str) -> Result<Self> {
        Self::import(text, HOST_SERVICE_NAME)
    }

    fn import(text: &str, kind: &'static [u8]) -> Result<Self> {
        let mut name = Self(null_mut());
        call!(gss_import_name(&buffer(text.as_bytes()), &oid(kind), &mut name.0))?;
        Ok(name)
    }
}

impl Drop for GssName {
    fn drop(&mut self) {
        let _ = call!(gss_release_name(&mut self.0));
    }
}

pub struct GssCredential(Handle);

pub enum CredentialUsage {
    Initiate = 1,
    Accept = 2,
}

impl GssCredential {
    /// `store` says where keys and tickets are kept.
    pub fn acquire(name: &GssName, usage: CredentialUsage, store: &[(&str, &str)]) -> Result<Self> {
        let text = |text: &str| CString::new(text).map_err(Error::internal);
        let texts = store.iter().map(|(key, value)| Ok((text(key)?, text(value)?)));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let entry = |(key, value): &(CString, CString)| CredentialStoreEntry {
            key: key.as_ptr(),
            value: value.as_ptr(),
        };
        let entries: Vec<_> = texts.iter().map(entry).collect();
        let store = CredentialStore { count: entries.len() as u32, elements: entries.as_ptr() };
        let mut credential = Self(null_mut());
        let none = null_mut();
        call!(gss_acquire_cred_from(
            name.0,
            FOR_EVER,
            none,
            usage as c_int,
            &store,
            &mut credential.0,
            none,
            none
        ))?;
        Ok(credential)
    }
}

impl Drop for GssCredential {
    fn drop(&mut self) {
        let _ = call!(gss_release_cred(&mut self.0));
    }
}

struct ContextHandle(Handle);

impl Drop for ContextHandle {
    fn drop(&mut self) {
        let _ = call!(gss_delete_sec_context(&mut self.0, null_mut()));
    }
}

#[derive(Clone, Copy)]
pub enum Mechanism {
    Kerberos,
    Spnego,
}

/// The client's side of one exchange with a service.
pub struct GssContext {
    session: ContextHandle,
    credential: GssCredential,
    target: GssName,
    mechanism: Mechanism,
    is_established: bool,
}

// The library lets any thread use a handle, one at a time, and each use takes `&mut self`.
unsafe impl Send for GssContext {}
unsafe impl Sync for GssContext {}

impl GssContext {
    pub(crate) fn new(credential: GssCredential, target: GssName, mechanism: Mechanism) -> Self {
        Self {
            session: ContextHandle(null_mut()),
            credential,
            target,
            mechanism,
            is_established: false,
        }
    }

    pub fn is_established(&self) -> bool {
        self.is_established
    }

    /// Takes the service's token, and gives the next one to send, which may be empty.
    pub fn step(&mut self, token: &[u8]) -> Result<Vec<u8>> {
        let mechanism = oid(match self.mechanism {
            Mechanism::Kerberos => KERBEROS,
            Mechanism::Spnego => SPNEGO,
        });
        let mut next = GssOutput::new();
        let none = null_mut();
        let status = call!(gss_init_sec_context(
            self.credential.0,
            &mut self.session.0,
            self.target.0,
            &mechanism,
            FLAGS,
            0,
            none,
            &buffer(token),
            none,
            &mut next.0,
            none,
            none
        ))?;
        self.is_established = status & CONTINUE_NEEDED == 0;
        Ok(next.to_vec())
    }

    /// Signs a message, and hides it too if `encrypt`.
    pub fn seal(&mut self, message: &[u8], encrypt: bool) -> Result<Vec<u8>> {
        let mut sealed = GssOutput::new();
        call!(gss_wrap(
            self.session.0,
            encrypt.into(),
            0,
            &buffer(message),
            null_mut(),
            &mut sealed.0
        ))?;
        Ok(sealed.to_vec())
    }

    pub fn unseal(&mut self, sealed: &[u8]) -> Result<Vec<u8>> {
        let mut message = GssOutput::new();
        let none = null_mut();
        call!(gss_unwrap(self.session.0, &buffer(sealed), &mut message.0, none, none))?;
        Ok(message.to_vec())
    }
}

pub struct AcceptedTicket {
    /// The client's.
    pub principal: String,
    /// The token that proves the server to the client.
    pub proof: Vec<u8>,
}

/// The server's side, in one round.
pub fn accept(credential: &GssCredential, token: &[u8]) -> Result<AcceptedTicket> {
    let mut session = ContextHandle(null_mut());
    let mut client = GssName(null_mut());
    let mut answer = GssOutput::new();
    let mut principal = GssOutput::new();
    let none = null_mut();
    let status = call!(gss_accept_sec_context(
        &mut session.0,
        credential.0,
        &buffer(token),
        none,
        &mut client.0,
        none,
        &mut answer.0,
        none,
        none,
        none
    ))?;
    if status != 0 {
        return Err(Error::invalid("the client offered something other than a Kerberos ticket"));
    }
    call!(gss_display_name(client.0, &mut principal.0, none))?;
    let principal = String::from_utf8(principal.to_vec()).map_err(Error::internal)?;
    Ok(AcceptedTicket { principal, proof: answer.to_vec() })
}
