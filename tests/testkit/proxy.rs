//! A TCP proxy on loopback that a test can break.

use std::io;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// With the number of times that it has gone silent.
    Serving(u32),
    Down,
}

/// It serves until the runtime ends.
pub struct Proxy {
    /// Its host and port.
    pub address: String,
    state: watch::Sender<State>,
    target: watch::Sender<String>,
}

impl Proxy {
    /// A proxy in front of this host and port.
    ///
    /// # Errors
    ///
    /// No port could be bound.
    pub async fn to(target: &str) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (address, state) =
            (listener.local_addr()?.to_string(), watch::Sender::new(State::Serving(0)));
        let ((target, targets), states) = (watch::channel(target.to_owned()), state.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, targets.borrow().clone(), states.subscribe()));
            }
        });
        Ok(Self { address, state, target })
    }

    /// Sends new connections to another host and port, as a changed name in the DNS would.
    pub fn redirect(&self, target: &str) {
        self.target.send_replace(target.to_owned());
    }

    /// Closes every connection, new ones too.
    pub fn go_down(&self) {
        self.state.send_replace(State::Down);
    }

    /// Serves new connections. Those that it has stay open, but nothing passes through them.
    pub fn start_afresh(&self) {
        self.state.send_modify(|state| {
            *state = State::Serving(if let State::Serving(times) = state { *times + 1 } else { 0 });
        });
    }
}

async fn forward(
    mut client: TcpStream,
    target: String,
    mut state: watch::Receiver<State>,
) -> io::Result<()> {
    if *state.borrow_and_update() == State::Down {
        return Ok(());
    }
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
        _ = state.changed() => {
            let _ = state.wait_for(|state| *state == State::Down).await;
        }
    }
    Ok(())
}
