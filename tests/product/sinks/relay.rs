//! A loopback relay in front of a real service, to break the connection or to add TLS.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use howdah_net::{Listener, Tls};
use tokio::{io::copy_bidirectional, net::TcpStream, sync::watch, task::JoinHandle};
use url::Url;

use super::rig::RUNTIME;

pub struct Relay {
    /// The service's URL, by way of the relay.
    pub url: String,
    broken: watch::Sender<bool>,
    connections: Arc<AtomicUsize>,
    task: JoinHandle<()>,
}

impl Relay {
    pub fn to(service: &str, tls: Option<Tls>) -> Self {
        let _inside = RUNTIME.enter();
        let listener = Listener::bind(([127, 0, 0, 1], 0).into(), tls).unwrap();
        let mut url = Url::parse(service).unwrap();
        let service = url.socket_addrs(|| None).unwrap()[0];
        url.set_port(Some(listener.port())).unwrap();
        let (broken, mut state) = watch::channel(false);
        let connections = Arc::new(AtomicUsize::new(0));
        let counter = connections.clone();
        let task = RUNTIME.spawn(listener.serve(move |mut client| async move {
            counter.fetch_add(1, SeqCst);
            let relay = async {
                let mut service = TcpStream::connect(service).await?;
                service.set_nodelay(true)?;
                copy_bidirectional(&mut client, &mut service).await
            };
            tokio::select! {
                biased;
                _ = state.wait_for(|broken| *broken) => {}
                _ = relay => {}
            }
        }));
        Self { url: url.into(), broken, connections, task }
    }

    /// How many it has been asked for.
    pub fn connections(&self) -> usize {
        self.connections.load(SeqCst)
    }

    /// While it is broken, every connection is dropped, old or new.
    pub fn set_broken(&self, broken: bool) {
        self.broken.send_replace(broken);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}
