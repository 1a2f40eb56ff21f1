//! Ids of runs, versions and the like.

/// Twelve letters and digits. It starts with a digit, so it is never a pipeline's name.
pub fn new_id() -> String {
    const ALPHABET: &[u8] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let choices = |at| if at == 0 { 1..10 } else { 0..ALPHABET.len() };
    (0..12).map(|at| char::from(ALPHABET[rand::random_range(choices(at))])).collect()
}
