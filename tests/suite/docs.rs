//! The manual's examples.

use std::fs;
use std::path::Path;

use crate::support::{analyze, run};

/// A TOML block that opens with `# study` must run, and one that opens with `# model` must analyse.
#[test]
fn whole_examples_work() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages =
        fs::read_dir(root.join("docs")).unwrap().flatten().map(|entry| entry.path()).chain([root.join("README.md")]);
    let mut examples = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        for block in fs::read_to_string(page)
            .unwrap()
            .split("```toml")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap().trim())
        {
            if block.starts_with("# study") {
                assert!(!run(block).summary().verdict.is_empty());
            } else if block.starts_with("# model") {
                assert_eq!(analyze(block)["equilibrium"], true);
            }
            examples += usize::from(block.starts_with("# study") || block.starts_with("# model"));
        }
    }
    assert!(examples >= 4, "{examples}");
}
