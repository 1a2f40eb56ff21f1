//! Mutated patterns, over a small store.

use std::fs;

use howdah_common::{Caller, Kind, StorePath};
use howdah_fuzz::Fuzz;

use crate::{LocalStore, glob};

const SAMPLES: &[&str] =
    &["logs/2024-0[1-3]/*.gz", "{logs/*,a{b,c}}/part-?", "*/[!_.]*", "a\\*b", "[^a-c]{,x}", "ab"];

#[rustfmt::skip]
const DICTIONARY: &[&str] = &[
    "{…}", "{…,a}", "{a,b}", "{*,?}", "{,}", "*№,", "[…]", "[!…]", "[a-z]", "*", "?", "*a", "/",
    "*/", "\\", "{", "}", "[", "]", ",", "-", "--", "&&", "~~", "^", ".", "..", "[:alpha:]",
];

#[test]
fn globs() {
    let home = tempfile::tempdir().unwrap();
    let root = home.path().join("files");
    let store = LocalStore::open(&root, &Default::default()).unwrap();
    let caller = Caller::admin("ana");
    for folder in ["logs/2024-01/a.gz", "logs/2024-02/part-0", "ab/part-1", "a*b", "named"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let paths = |pattern: String| {
        let found = runtime.block_on(glob(&store, &caller, &pattern));
        found.map(|found| found.into_iter().map(|status| status.path).collect::<Vec<_>>())
    };
    Fuzz::new(SAMPLES.iter().copied(), DICTIONARY).cases(300).text(|text| {
        match paths(format!("/{text}")) {
            Ok(found) => assert!(found.iter().all(|path| root.join(&path.as_str()[1..]).exists())),
            Err(error) => assert_ne!(error.kind, Kind::Internal, "{error:?}"),
        }
        // Escaped, the text is a name, which matches itself and nothing else.
        let Ok(path) = StorePath::parse(&format!("/named/{text}")) else { return };
        if path.name() != text || text.len() > 100 {
            return;
        }
        let file = root.join("named").join(text);
        fs::write(&file, "").unwrap();
        let each = |form: fn(char) -> String| text.chars().map(form).collect::<String>();
        for pattern in [each(|c| format!("\\{c}")), each(|_| "?".into())] {
            assert_eq!(paths(format!("/named/{pattern}")).unwrap(), std::slice::from_ref(&path));
            assert_eq!(paths(format!("/named/{pattern}?")).unwrap(), []);
        }
        fs::remove_file(file).unwrap();
    });
}
