//! A hash of bytes that does not depend on how they were cut into chunks.

use std::hash::{DefaultHasher, Hasher};

const BLOCK: usize = 1024;

/// A `Hasher` may tell `write(b"ab")` from two writes, so this always gives it whole blocks.
#[derive(Default)]
pub(super) struct Digest<H = DefaultHasher> {
    hasher: H,
    rest: Vec<u8>,
}

impl<H: Hasher + Clone> Digest<H> {
    pub(super) fn write(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (start, others) = bytes.split_at(bytes.len().min(BLOCK - self.rest.len()));
            self.rest.extend_from_slice(start);
            if self.rest.len() == BLOCK {
                self.hasher.write(&self.rest);
                self.rest.clear();
            }
            bytes = others;
        }
    }

    pub(super) fn finish(&self) -> u64 {
        let mut hasher = self.hasher.clone();
        hasher.write(&self.rest);
        hasher.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::{BLOCK, DefaultHasher, Digest, Hasher};

    /// It takes in the length of each write, as std allows any hasher to.
    #[derive(Clone, Default)]
    struct Picky(DefaultHasher);

    impl Hasher for Picky {
        fn write(&mut self, bytes: &[u8]) {
            self.0.write_usize(bytes.len());
            self.0.write(bytes);
        }

        fn finish(&self) -> u64 {
            self.0.finish()
        }
    }

    #[test]
    fn only_the_bytes_count() {
        let hash = |bytes: &[u8], chunk: usize| {
            let mut digest = Digest::<Picky>::default();
            bytes.chunks(chunk).for_each(|chunk| digest.write(chunk));
            digest.finish()
        };
        let bytes: Vec<u8> = (0..=250).cycle().take(3 * BLOCK + 5).collect();
        for chunk in [1, 7, BLOCK - 1, BLOCK, BLOCK + 1] {
            assert_eq!(hash(&bytes, chunk), hash(&bytes, bytes.len()));
        }
        for changed in [0, BLOCK, bytes.len() - 1] {
            let mut other = bytes.clone();
            other[changed] ^= 1;
            assert_ne!(hash(&other, 7), hash(&bytes, 7));
        }
    }
}
