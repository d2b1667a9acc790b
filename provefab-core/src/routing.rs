//! Chooses the model for a stage. A pure function of the ratings, the priced catalogue, and what
//! is paused or busy.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    answer::Stage,
    money::Usd,
    ports::classifier::{Ratings, Scope},
    settings::{Auth, Model, Tier},
};

/// Which sign-in comes first among models of one tier.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Prefer {
    /// Subscriptions, then API keys.
    #[default]
    Subscription,
    /// API keys, then subscriptions.
    ApiKey,
    /// One list by price, in which subscriptions are free.
    Cheapest,
}

/// What a stage needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// The tier that it should run on.
    pub tier: Tier,
    /// How that tier came about.
    pub why: Vec<String>,
    /// For a review, the families that wrote the change, the latest last.
    pub other_than: Vec<String>,
    /// For a review, the models that have approved already.
    pub approved: Vec<String>,
}

impl Need {
    /// What `stage` needs for an issue with these ratings. `escalated` is set after a failed retry.
    pub fn of(stage: Stage, ratings: Option<&Ratings>, escalated: bool) -> Self {
        let (tier, why) = match ratings.map(|ratings| ratings.difficulty.value) {
            None => (Tier::Standard, "the issue is not rated".into()),
            Some(difficulty) => {
                let tier = match difficulty {
                    ..1.5 => Tier::Fast,
                    ..3.0 => Tier::Standard,
                    _ => Tier::Frontier,
                };
                (tier, format!("difficulty {difficulty:.1}"))
            }
        };
        let mut need = Self { tier, why: vec![why], other_than: Vec::new(), approved: Vec::new() };
        if ratings.is_some_and(|ratings| ratings.difficulty.confidence < 0.5) {
            need.raise(need.tier.up(), "low confidence");
        }
        if escalated {
            need.raise(need.tier.up(), "a failed retry");
        }
        match (stage, ratings) {
            (Stage::Plan, Some(it)) if it.scope.value == Scope::Architectural => {
                need.raise(Tier::Frontier, "architectural scope");
            }
            (Stage::Plan, Some(it)) if it.plan_depth.value >= 1.5 => {
                need.raise(need.tier.up(), &format!("plan depth {:.1}", it.plan_depth.value));
            }
            (Stage::Review, Some(it)) if it.review_risk.value >= 1.5 => {
                let tier =
                    if it.review_risk.value >= 3.0 { Tier::Frontier } else { need.tier.up() };
                need.raise(tier, &format!("review risk {:.1}", it.review_risk.value));
            }
            _ => {}
        }
        need
    }

    /// Asks for at least `tier`, for this reason.
    pub fn raise(&mut self, tier: Tier, why: &str) {
        if tier > self.tier {
            self.tier = tier;
            self.why.push(format!("raised for {why}"));
        }
    }
}

/// Whether a model can take a stage now. The sooner it will, the lower it sorts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    /// It can.
    Free,
    /// It runs as many stages as it may.
    Busy,
    /// Its sign-in is at its usage limit until this time.
    Paused(Timestamp),
    /// It is billed, and the day's dollars are spent or reserved.
    DaySpent,
    /// Its login is dead.
    SignedOut,
    /// It is billed, and the task's dollars are spent.
    TaskSpent,
}

/// The outcome of routing.
#[derive(Clone, Debug, PartialEq)]
pub enum Route<'a> {
    /// Run on this model, for this reason.
    To(&'a Model, String),
    /// No candidate is free. This is the first of those that will be free soonest.
    Wait(&'a Model, Availability),
    /// The catalogue is empty.
    Nowhere,
}

/// The models that may run a stage, best first.
pub fn candidates<'a>(catalogue: &'a [Model], need: &Need, prefer: Prefer) -> Vec<&'a Model> {
    let mut models: Vec<_> = catalogue.iter().collect();
    narrow(&mut models, |model| need.other_than.last() != Some(&model.family()));
    narrow(&mut models, |model| !need.other_than.contains(&model.family()));
    narrow(&mut models, |model| model.tier >= need.tier);
    narrow(&mut models, |model| !need.approved.contains(&model.id));
    let distance = |model: &Model| (model.tier as u8).abs_diff(need.tier as u8);
    let closest = models.iter().map(|model| distance(model)).min();
    models.retain(|model| Some(distance(model)) == closest);
    models.sort_by_key(|model| rank(model, prefer));
    order_by_quota(&mut models);
    models
}

/// Keeps only some models, unless that would leave none.
fn narrow(models: &mut Vec<&Model>, keep: impl Fn(&Model) -> bool) {
    if models.iter().any(|model| keep(model)) {
        models.retain(|model| keep(model));
    }
}

fn rank(model: &Model, prefer: Prefer) -> (bool, bool, Usd) {
    let price = model.price().map(|price| price.rank());
    match (model.paid_by(), prefer) {
        (Auth::Subscription, Prefer::Cheapest) => (false, false, Usd::ZERO),
        (Auth::Subscription, _) => {
            (prefer == Prefer::ApiKey, price.is_none() && model.quota_weight.is_none(), Usd::ZERO)
        }
        (Auth::ApiKey, _) => {
            (prefer == Prefer::Subscription, price.is_none(), price.unwrap_or_default())
        }
    }
}

/// Weights compare only within one vendor, so its subscriptions swap places among themselves.
fn order_by_quota(models: &mut [&Model]) {
    let plan = |model: &Model| (model.paid_by() == Auth::Subscription).then(|| model.vendor());
    let weight = |model: &Model| model.quota_weight.unwrap_or(f64::INFINITY);
    let mut left: Vec<_> = models.iter().copied().filter(|model| plan(model).is_some()).collect();
    left.sort_by(|a, b| weight(a).total_cmp(&weight(b)));
    for model in models {
        if let Some(lightest) = left.iter().position(|other| plan(other) == plan(model)) {
            *model = left.remove(lightest);
        }
    }
}

/// The best candidate that is free.
pub fn route<'a>(
    catalogue: &'a [Model],
    need: &Need,
    prefer: Prefer,
    availability: impl Fn(&Model) -> Availability,
) -> Route<'a> {
    let models = candidates(catalogue, need, prefer);
    let states = models.iter().map(|model| availability(model)).enumerate();
    let (place, model) = match states.min_by_key(|(_, state)| *state) {
        None => return Route::Nowhere,
        Some((place, Availability::Free)) => (place, models[place]),
        Some((place, state)) => return Route::Wait(models[place], state),
    };
    let mut why = vec![format!("{} is wanted ({})", need.tier, need.why.join(", "))];
    if model.tier != need.tier {
        why.push(format!("{} is the closest tier among the candidates", model.tier));
    }
    why.extend(need.other_than.last().map(|family| match *family == model.family() {
        true => "no other family is configured".into(),
        false => format!("its family is not the implementer's, {family}"),
    }));
    why.extend(models[..place].iter().map(|passed| match availability(passed) {
        Availability::Busy => format!("{} is busy", passed.id),
        Availability::Paused(_) => format!("{} is paused at its usage limit", passed.id),
        Availability::SignedOut => format!("{} is not signed in", passed.id),
        _ => format!("{} is over budget", passed.id),
    }));
    why.extend(
        models
            .get(place + 1)
            .map(|next| format!("before {} by {}", next.id, edge(model, next, prefer))),
    );
    Route::To(model, why.join("; "))
}

/// What puts `first` before `second`.
fn edge(first: &Model, second: &Model, prefer: Prefer) -> &'static str {
    let (a, b) = (rank(first, prefer), rank(second, prefer));
    let weighed = first.paid_by() == Auth::Subscription && first.vendor() == second.vendor();
    if a.0 != b.0 {
        "the preferred sign-in"
    } else if a != b {
        "price"
    } else if weighed && first.quota_weight != second.quota_weight {
        "quota weight"
    } else {
        "its place in the catalogue"
    }
}
