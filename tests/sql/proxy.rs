//! A proxy that harms PostgreSQL's connections at chosen requests.

use std::io;
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone, Copy, PartialEq)]
pub enum Harm {
    None,
    /// The connection is closed, and the server never gets the request.
    LoseRequest,
    /// The server acts on the request, and then the connection is closed.
    LoseReply,
    /// The server acts on the request, and the client hears no more.
    Silence,
}

type Choose = Arc<Mutex<dyn FnMut(bool) -> Harm + Send>>;

/// Returns its host and port. `choose` is told of each request whether it is a commit.
pub async fn start(target: String, choose: impl FnMut(bool) -> Harm + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, choose): (_, Choose) =
        (listener.local_addr().unwrap(), Arc::new(Mutex::new(choose)));
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(forward(client, target.clone(), Arc::clone(&choose)));
        }
    });
    address.to_string()
}

async fn forward(mut client: TcpStream, target: String, choose: Choose) -> io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply) = (vec![0; 8192], vec![0; 8192]);
    loop {
        let request = tokio::select! {
            length = client.read(&mut request) => &request[..length?],
            length = server.read(&mut reply) => match length? {
                0 => return Ok(()),
                length => {
                    client.write_all(&reply[..length]).await?;
                    continue;
                }
            },
        };
        let harm = choose.lock().unwrap()(request.ends_with(b"COMMIT\0"));
        if request.is_empty() || harm == Harm::LoseRequest {
            return Ok(());
        }
        server.write_all(request).await?;
        if harm != Harm::None {
            server.read_u8().await?;
            if harm == Harm::Silence {
                tokio::io::copy(&mut client, &mut tokio::io::sink()).await?;
            }
            return Ok(());
        }
    }
}
