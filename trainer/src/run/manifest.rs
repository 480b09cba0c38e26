//! What an export tells the server of how it was trained to be prompted.

use ear_pipeline::{Manifest, Role};

use super::checkpoint::Checkpoint;
use super::export::JUDGE;
use crate::recipe::Recipe;

pub fn of_policy(run: &Checkpoint) -> Manifest {
    Manifest {
        base: Some(run.model.clone()),
        roles: roles(&run.recipe),
        read_budget: read_budget(&run.recipe),
        best_sentences: run.recipe.best_sentences,
        languages: run.languages.clone(),
        judge: run.has_servable_judge().then(|| JUDGE.to_owned()),
        ..Manifest::default()
    }
}

pub fn of_judge(run: &Checkpoint, base: String) -> Manifest {
    let roles = [Role::Judge].into_iter().chain(run.state.cross_encoder.as_ref().map(|_| Role::Picker)).collect();
    Manifest { base: Some(base), roles, languages: run.languages.clone(), ..Manifest::default() }
}

/// None for a run in an environment alone.
fn roles(recipe: &Recipe) -> Vec<Role> {
    let is_trained = |in_turns| recipe.trained_sources().any(|(_, source, _)| source.agent == in_turns);
    [(Role::Policy, false), (Role::Reader, true)].into_iter().filter(|own| is_trained(own.1)).map(|own| own.0).collect()
}

/// The most that any source has it read. None if all are read whole, which leaves it to the server.
fn read_budget(recipe: &Recipe) -> Option<usize> {
    let most = recipe
        .trained_sources()
        .filter_map(|(_, source, _)| source.most_read().or(source.tokens.map(|[_, most]| most)));
    most.max().filter(|_| recipe.has_read_budget())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roles_and_the_budget_follow_the_sources_that_are_drawn_from() {
        let of = |name, settings: &[&str]| {
            let recipe =
                crate::recipe::load(name, &settings.iter().map(|&own| own.into()).collect::<Vec<_>>()).unwrap();
            (roles(&recipe), read_budget(&recipe))
        };
        assert_eq!(of("qwen3-4b", &[]), (vec![Role::Policy], None));
        assert_eq!(of("reader", &[]), (vec![Role::Reader], Some(800)));
        assert_eq!(of("textworld", &[]), (vec![], None));
        assert_eq!(
            of("qwen3-4b", &["data.squad.agent=true", "rl.steps=0"]),
            (vec![Role::Policy, Role::Reader], Some(8000))
        );
    }
}
