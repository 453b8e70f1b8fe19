//! The live map, in Chromium. The steps are in `page.py`.

use crate::support::*;

#[test]
fn a_dispatcher_watches_the_demo_closes_a_road_and_calls_a_shuttle() {
    let folder = Folder::new();
    let (_process, page) = folder.serve("demo --vehicles 4 --loops 60");
    let mut browse = folder.command(built("../tools/playwright/bin/python"), "");
    let ended =
        browse.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fleet/page.py"), &page.0]).output().unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
}
