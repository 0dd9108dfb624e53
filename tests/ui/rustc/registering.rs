use retry_runtime::{ErrorClass, HttpError, classify, register_classify};

register_classify!(HttpError => |_| ErrorClass::Permanent);

register_classify!(reqwest_0_12::Error => classify::reqwest);

fn main() {}
