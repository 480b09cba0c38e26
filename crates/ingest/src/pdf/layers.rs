//! Optional content: the layers that a viewer does not show when it opens the file.

use std::collections::HashSet;

use hayro_syntax::object::{Array, Dict, Name, ObjectIdentifier};

#[derive(Default)]
pub struct Layers {
    off: HashSet<ObjectIdentifier>,
}

impl Layers {
    pub fn new(catalog: &Dict) -> Self {
        let properties = catalog.get::<Dict>("OCProperties").unwrap_or_else(Dict::empty);
        let settings = properties.get::<Dict>("D").unwrap_or_else(Dict::empty);
        let ids =
            |owner: &Dict, key: &str| -> HashSet<_> { groups(owner, key).iter().filter_map(Dict::obj_id).collect() };
        let mut off = ids(&settings, "OFF");
        let starts_off = settings.get::<Name>("BaseState").is_some_and(|state| state.as_str() == "OFF");
        let is_unviewed = |group: &Dict| {
            Some(group.get::<Dict>("Usage")?.get::<Dict>("View")?.get::<Name>("ViewState")?.as_str() == "OFF")
        };
        let on = ids(&settings, "ON");
        for group in groups(&properties, "OCGs") {
            off.extend(group.obj_id().filter(|id| starts_off && !on.contains(id) || is_unviewed(&group) == Some(true)));
        }
        Self { off }
    }

    /// Of a group, or of a rule over several.
    pub fn is_off(&self, content: &Dict) -> bool {
        let is_off = |group: &Dict| group.obj_id().is_some_and(|id| self.off.contains(&id));
        let members = groups(content, "OCGs");
        let off = members.iter().filter(|group| is_off(group)).count();
        match content.get::<Name>("P").as_ref().map(Name::as_str) {
            _ if members.is_empty() => is_off(content),
            Some("AllOn") => off > 0,
            Some("AnyOff") => off == 0,
            Some("AllOff") => off < members.len(),
            _ => off == members.len(),
        }
    }

    /// Of a form, a picture or an annotation.
    pub fn hides(&self, object: &Dict) -> bool {
        object.get::<Dict>("OC").is_some_and(|content| self.is_off(&content))
    }
}

fn groups<'a>(owner: &Dict<'a>, key: &str) -> Vec<Dict<'a>> {
    owner.get::<Array>(key).map_or_else(|| Vec::from_iter(owner.get::<Dict>(key)), |list| list.filter_iter().collect())
}
