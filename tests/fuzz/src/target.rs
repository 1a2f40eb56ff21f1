//! What a parser is fed, and the limits that it runs under.

pub struct FuzzTarget<'a> {
    pub samples: Vec<Vec<u8>>,
    pub dictionary: &'a [&'a str],
    pub cases: usize,
    pub stack_bytes: usize,
    pub cpu_seconds: u64,
}
