use retry_runtime::{RetryPolicy, RetryProfile, retry};
use std::io;

const CONSTANT: RetryProfile = RetryProfile::new("orders", RetryPolicy::lambda());

#[retry(profile = CONSTANT)]
async fn in_a_const() -> io::Result<()> {
    Ok(())
}

fn orders() -> RetryProfile {
    RetryProfile::new("orders", RetryPolicy::lambda())
}

#[retry(profile = orders())]
async fn made_by_a_function() -> io::Result<()> {
    Ok(())
}

#[retry(profile = policy)]
async fn no_profile(policy: &RetryPolicy) -> io::Result<()> {
    Ok(())
}

#[retry(backoff = [1, 2])]
async fn no_durations() -> io::Result<()> {
    Ok(())
}

struct Client {
    profile: std::sync::Mutex<std::sync::Arc<RetryProfile>>,
}

impl Client {
    #[retry(profile = self.profile.lock().unwrap())]
    async fn locked(&self) -> io::Result<()> {
        Ok(())
    }

    #[retry(profile = &**self.profile.lock().unwrap())]
    async fn through_the_lock(&self) -> io::Result<()> {
        Ok(())
    }
}

fn main() {}
