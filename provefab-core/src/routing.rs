//! Chooses the model for a stage. A pure function of the catalogue and of what is paused or busy.

use jiff::Timestamp;

use crate::settings::{Auth, Model, Tier};

/// What a stage needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// The tier that it should run on.
    pub tier: Tier,
    /// For a review, the families that wrote the change, the latest last.
    pub other_than: Vec<String>,
    /// For a review, the models that have approved already.
    pub approved: Vec<String>,
}

/// Whether a model can take a stage now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    /// It can.
    Free,
    /// It runs as many stages as it may.
    Busy,
    /// Its sign-in is paused, until this time if that is known.
    Paused(Option<Timestamp>),
}

/// The outcome of routing.
#[derive(Clone, Debug, PartialEq)]
pub enum Route<'a> {
    /// Run on this model, for this reason.
    To(&'a Model, String),
    /// Every candidate is busy or paused. This is the first of those that will be free soonest.
    Wait(&'a Model, Availability),
    /// The catalogue is empty.
    Nowhere,
}

/// The models that may run a stage, best first, each time narrowed only if some are left.
pub fn candidates<'a>(catalogue: &'a [Model], need: &Need) -> Vec<&'a Model> {
    let mut models: Vec<_> = catalogue.iter().collect();
    narrow(&mut models, |model| need.other_than.last() != Some(&model.family()));
    narrow(&mut models, |model| !need.other_than.contains(&model.family()));
    narrow(&mut models, |model| model.tier >= need.tier);
    narrow(&mut models, |model| !need.approved.contains(&model.id));
    let distance = |model: &Model| (model.tier as u8).abs_diff(need.tier as u8);
    let closest = models.iter().map(|model| distance(model)).min();
    models.retain(|model| Some(distance(model)) == closest);
    models.sort_by_key(|model| model.paid_by() != Auth::Subscription);
    models
}

fn narrow(models: &mut Vec<&Model>, keep: impl Fn(&Model) -> bool) {
    if models.iter().any(|model| keep(model)) {
        models.retain(|model| keep(model));
    }
}

/// The best candidate that is free.
pub fn route<'a>(
    catalogue: &'a [Model],
    need: &Need,
    availability: impl Fn(&Model) -> Availability,
) -> Route<'a> {
    let models = candidates(catalogue, need);
    let Some(place) = models.iter().position(|model| availability(model) == Availability::Free)
    else {
        let soonest = models.into_iter().min_by_key(|model| match availability(model) {
            Availability::Paused(until) => Some(until.unwrap_or(Timestamp::MAX)),
            _ => None,
        });
        return soonest.map_or(Route::Nowhere, |model| Route::Wait(model, availability(model)));
    };
    let model = models[place];
    let mut why = vec![if model.tier == need.tier {
        format!("{} is the tier wanted", need.tier)
    } else {
        format!("no candidate is {}, and {} is the closest tier", need.tier, model.tier)
    }];
    match need.other_than.last() {
        Some(family) if *family == model.family() => {
            why.push("no other family is configured".into())
        }
        Some(family) => why.push(format!("its family is not {family}")),
        None => {}
    }
    why.extend(models[..place].iter().map(|passed| match availability(passed) {
        Availability::Busy => format!("{} is busy", passed.id),
        _ => format!("{} is paused", passed.id),
    }));
    Route::To(model, why.join("; "))
}
