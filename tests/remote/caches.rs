//! Whose prefixes a request can reach on the remote server.

use super::mock::{Mishap, Mock};
use super::protocols::{KINDS, Kind};
use super::*;

#[test]
fn nothing_cached_serves_another_owner_a_forgotten_document_or_an_unstored_one() {
    for kind in KINDS {
        let model = Tiny::dense();
        let mock = Mock::start(kind, &model);
        let engine = load_remote(&model, &mock.url).engine;
        let cached = |owner| read(&*engine, owner, Keep::OnDiskToo).unwrap();
        // The third owner finds both of llama.cpp's slots taken.
        assert_eq!(["a", "a", "b", "a", "c", "c"].map(cached), [0, 200, 0, 200, 0, 200], "{kind:?}");
        engine.forget("c", "doc");
        assert!(engine.cached_documents().iter().all(|(owner, _)| owner != "c"));
        assert!(engine.cached_documents().contains(&("a".into(), "doc".into())));
        assert_eq!(["a", "c"].map(cached), [200, 0]);

        assert_eq!(["d", "d"].map(|owner| read(&*engine, owner, Keep::Nowhere).unwrap()), [0, 0]);
        assert!(engine.cached_documents().iter().all(|(owner, _)| owner != "d"));
        assert_eq!(cached("d"), 0);
    }
}

#[test]
fn a_slot_is_not_the_new_owners_until_it_has_been_read_over() {
    let model = Tiny::dense();
    let mock = Mock::start(Kind::Llama, &model);
    let engine =
        load(model.name(), |setup| (setup.remote.url, setup.native.max_batch) = (Some(mock.url.clone()), 1)).engine;
    read(&*engine, "a", Keep::OnDiskToo).unwrap();
    mock.state().mishaps = [Mishap::Status(400), Mishap::Status(503)].into();
    assert!(read(&*engine, "b", Keep::OnDiskToo).is_err());
    assert_eq!(engine.cached_documents().len(), 2);
    assert_eq!(read(&*engine, "b", Keep::OnDiskToo).unwrap(), 0);

    // A wipe that fails is made up for when the document is forgotten again.
    mock.state().mishaps = [Mishap::Status(400), Mishap::HangUp].into();
    for is_held in [true, false] {
        engine.forget("b", "doc");
        assert_eq!(
            (engine.cached_documents().len() == 1, mock.state().cache["0"] == prompt().tokens),
            (is_held, is_held)
        );
    }
}
