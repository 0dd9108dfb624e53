use retry_runtime::fixed_delay_retry;

struct Stream(u8);

#[fixed_delay_retry(4, "10s")]
async fn half_read(mut stream: Stream) -> Result<(), ()> {
    stream.0 += 1;
    Ok(())
}

#[fixed_delay_retry(4, "10s")]
async fn consumed(stream: Stream) -> Result<(), ()> {
    drop(stream);
    Ok(())
}

#[fixed_delay_retry(4, "10s")]
async fn not_silently_mutable(name: String) -> Result<(), ()> {
    name.push('!');
    Ok(())
}

#[derive(Clone)]
struct Counter(u8);

impl Counter {
    #[fixed_delay_retry(4, "10s")]
    fn nor_is_self(self) -> Result<(), ()> {
        self.0 += 1;
        Ok(())
    }

    #[fixed_delay_retry(4, "10s")]
    async fn borrow_of_mut_self(&mut self) -> Result<&mut u8, ()> {
        Ok(&mut self.0)
    }
}

fn main() {}
