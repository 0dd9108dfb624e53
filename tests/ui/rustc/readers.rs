use retry_runtime::fixed_delay_retry;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read, Take, Write};
use std::sync::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

type Source = BufReader<File>;
type Lent<'a> = &'a mut dyn Read;
type Numbers = std::vec::IntoIter<u8>;

macro_rules! reads {
    ($($name:ident: $kind:ty;)*) => {$(
        #[fixed_delay_retry(4, "10s")]
        fn $name($name: $kind) -> io::Result<usize> {
            $name.read_to_end(&mut Vec::new())
        }
    )*};
}

reads! {
    alias: &mut Source;
    limited: &mut Take<File>;
    input: &mut io::Stdin;
    queue: &mut VecDeque<u8>;
    boxed: &mut Box<Source>;
    lent: Lent<'_>;
}

#[fixed_delay_retry(4, "10s")]
fn optional(source: Option<&mut Source>) -> io::Result<usize> {
    source.as_ref().map_or(Ok(0), |source| Ok(source.buffer().len()))
}

#[fixed_delay_retry(4, "10s")]
fn locked(out: &Mutex<io::Stdout>) -> io::Result<()> {
    out.lock().unwrap().write_all(b"twice")
}

#[fixed_delay_retry(4, "10s")]
fn shared_socket(mut socket: &std::net::TcpStream) -> io::Result<()> {
    socket.write_all(b"twice")
}

#[fixed_delay_retry(4, "10s")]
fn iterator(numbers: &mut Numbers) -> Result<u8, ()> {
    numbers.next().ok_or(())
}

#[fixed_delay_retry(4, "10s")]
async fn async_reader(pipe: &mut tokio::io::ReadHalf<tokio::io::DuplexStream>) -> io::Result<u8> {
    pipe.read_u8().await
}

#[fixed_delay_retry(4, "10s")]
async fn async_writer(pipe: &mut tokio::io::WriteHalf<tokio::io::DuplexStream>) -> io::Result<()> {
    pipe.write_u8(1).await
}

fn main() {}
