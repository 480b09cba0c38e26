//! The server's imports go one way, and form no circle. This reads its sources.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// From the top. A module may name those of its own line, and those of the lines that it lists.
const LAYERS: [(&[&str], &[&str]); 5] = [
    (&["", "cli", "commands"], &["http", "service", "store", "error", "limits", "owner"]),
    (&["http"], &["service", "error", "limits", "owner"]),
    (&["service"], &["store", "error", "limits", "owner"]),
    (&["store"], &["error", "limits", "owner"]),
    (&["error", "limits", "owner"], &[]),
];
/// Crates, and the only modules that may name them.
const CONFINED: [(&str, &[&str]); 3] =
    [("axum", &["http", "cli", "commands"]), ("utoipa", &["http", "error"]), ("sqlx", &["store"])];

/// A module's path from the crate's root.
type Module = Vec<String>;

fn read_modules(folder: &Path, parent: &Module, sources: &mut BTreeMap<Module, String>) {
    for path in crate::support::files_in(folder) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = parent.iter().cloned().chain((name != "mod" && name != "main").then(|| name.into())).collect();
        if path.is_dir() {
            read_modules(&path, &module, sources);
        } else {
            sources.insert(module, std::fs::read_to_string(path).unwrap());
        }
    }
}

/// Every path of two names or more outside comments and unit tests, with braces multiplied out.
fn paths_in(source: &str) -> Vec<Vec<String>> {
    let code = source.split("#[cfg(test)]").next().unwrap().lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = code.collect::<Vec<_>>().join("\n").replace("::", "\0");
    let (mut paths, mut groups, mut word) = (Vec::new(), Vec::<String>::new(), String::new());
    for c in code.chars().chain([' ']) {
        if c.is_alphanumeric() || c == '_' || c == '\0' {
            word.push(c);
            continue;
        }
        let path = groups.concat() + &word;
        if c == '{' && word.ends_with('\0') {
            groups.push(word.clone());
        } else if !word.is_empty() && path.contains('\0') {
            paths.push(path.split('\0').map(String::from).collect());
        }
        if c == '}' {
            groups.pop();
        }
        word.clear();
    }
    paths
}

/// For each file, the other files that it names.
fn imports(sources: &BTreeMap<Module, String>) -> BTreeMap<&Module, BTreeSet<&Module>> {
    let target = |from: &Module, path: Vec<String>| {
        let mut full = from.clone();
        for name in path {
            match name.as_str() {
                "crate" => full.clear(),
                "super" => drop(full.pop()),
                "self" => {}
                _ => full.push(name),
            }
        }
        (0..=full.len()).rev().find_map(|length| Some(sources.get_key_value(&full[..length])?.0))
    };
    let of = |(from, source): (_, &String)| {
        (from, paths_in(source).into_iter().filter_map(|path| target(from, path)).filter(|&to| to != from).collect())
    };
    sources.iter().map(of).collect()
}

fn faults(sources: &BTreeMap<Module, String>) -> Vec<String> {
    let top = |module: &Module| module.first().cloned().unwrap_or_default();
    let (mut imports, mut faults) = (imports(sources), Vec::new());
    for (from, targets) in &imports {
        let layer = LAYERS.iter().find(|(own, _)| own.contains(&top(from).as_str()));
        let (own, below) = layer.unwrap_or_else(|| panic!("{from:?} is in no layer"));
        let is_allowed = |to: &Module| own.iter().chain(*below).any(|name| *name == top(to));
        let against = targets.iter().filter(|to| !is_allowed(to));
        faults.extend(against.map(|to| format!("{} imports {}", from.join("::"), to.join("::"))));
        for (name, _) in CONFINED.iter().filter(|(_, users)| !users.contains(&top(from).as_str())) {
            if paths_in(&sources[*from]).iter().any(|path| path[0] == *name) {
                faults.push(format!("{} imports {name}", from.join("::")));
            }
        }
    }
    // What is left when all files that import nothing, or that nothing imports, are taken away again and again.
    while let Some(&end) = imports.keys().find(|&file| {
        imports[file].iter().all(|to| !imports.contains_key(to)) || imports.values().all(|to| !to.contains(file))
    }) {
        imports.remove(end);
    }
    if !imports.is_empty() {
        faults.push(format!("a circle: {}", imports.keys().map(|file| file.join("::")).collect::<Vec<_>>().join(", ")));
    }
    faults
}

fn server_sources() -> BTreeMap<Module, String> {
    let mut sources = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Module::new(), &mut sources);
    sources
}

#[test]
fn imports_go_down_the_layers_and_form_no_circle() {
    assert_eq!(faults(&server_sources()), [""; 0]);
}

#[test]
fn each_kind_of_fault_is_found() {
    for (file, line, fault) in [
        ("store/keys", "use crate::{owner::Owner, http::wire::{self, Answer}};", "store::keys imports http::wire"),
        ("http/verify", "fn leak(_: crate::store::Store) {}", "http::verify imports store"),
        ("service/search", "use axum::Json;", "service::search imports axum"),
        ("service/queue", "use super::model_slot::ModelSlot;", "a circle: service::model_slot, service::queue"),
        ("store/paging", "use super::Store;", "a circle: store, "),
    ] {
        let mut sources = server_sources();
        sources
            .get_mut(&file.split('/').map(String::from).collect::<Module>())
            .unwrap()
            .insert_str(0, &format!("{line}\n"));
        let faults = faults(&sources);
        assert!(faults.iter().any(|found| found.starts_with(fault)), "{line}: {faults:?}");
    }
}
