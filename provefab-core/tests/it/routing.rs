//! Each routing rule, and what holds for every catalogue.

use jiff::Timestamp;
use proptest::prelude::*;
use provefab_core::{
    answer::Stage,
    money::{Price, Usd},
    ports::{
        classifier::{Ratings, Scope},
        prices::{Listing, PriceTable},
        worker::Usage,
    },
    routing::{Availability, Need, Prefer, Route, candidates, route},
    settings::{
        Auth, Model,
        Tier::{self, Fast, Frontier, Standard},
    },
};

use crate::{classifier::ratings, world::seeded};

pub fn table() -> PriceTable {
    let listing = |provider: &str, model: &str, dated: Option<(&str, &str)>, input| Listing {
        provider: provider.into(),
        model: model.into(),
        family: dated.map(|(family, _)| family.into()),
        released: dated.map(|(_, released)| released.into()),
        price: Price::new(Usd::dollars(input), Usd::dollars(input * 4), Some(Usd::ZERO), None),
    };
    let listings = vec![
        listing("anthropic", "claude-sonnet-5", Some(("claude-sonnet", "2026-03")), 4),
        listing("anthropic", "claude-sonnet-4-5", Some(("claude-sonnet", "2025-09-29")), 3),
        listing("anthropic", "claude-opus-4-20250514", None, 15),
        listing("anthropic", "claude-opus-4-5", None, 5),
        listing("anthropic", "claude-haiku-4", None, 1),
        listing("openai", "gpt-5.5", None, 6),
        listing("openrouter", "openai/gpt-5.5", None, 7),
    ];
    PriceTable { source: "a test".into(), dated: jiff::civil::date(2027, 1, 1), listings }
}

/// A model from `id:vendor:tier`, then `key` for an API key, `$n` for a price and `wN` for a weight.
fn model(text: &str) -> Model {
    let words: Vec<_> = text.split(':').collect();
    let tier = serde_json::from_value(words[2].into()).unwrap();
    let number =
        |mark| words[3..].iter().find_map(|word| word.strip_prefix(mark)?.parse::<u32>().ok());
    Model {
        provider: Some(words[1].into()),
        auth: if words.contains(&"key") { Auth::ApiKey } else { Auth::Subscription },
        price_in: number('$').map(Usd::dollars),
        price_out: number('$').map(Usd::dollars),
        quota_weight: number('w').map(f64::from),
        ..Model::new(words[0], "agent", tier)
    }
}

fn need(tier: Tier, other_than: &[&str]) -> Need {
    Need {
        tier,
        other_than: other_than.iter().map(|&it| it.into()).collect(),
        ..Need::of(Stage::Plan, None, false)
    }
}

fn order(catalogue: &str, need: &Need, prefer: Prefer) -> String {
    let catalogue: Vec<_> = catalogue.split(' ').map(model).collect();
    candidates(&catalogue, need, prefer).iter().map(|model| &*model.id).collect()
}

#[test]
fn ratings_give_each_stage_its_tier() {
    type Adjust = fn(&mut Ratings);
    let rows: [(f64, Adjust, bool, [Tier; 3]); 14] = [
        (1.49, |_| {}, false, [Fast, Fast, Fast]),
        (1.5, |_| {}, false, [Standard, Standard, Standard]),
        (2.99, |_| {}, false, [Standard, Standard, Standard]),
        (3.0, |_| {}, false, [Frontier, Frontier, Frontier]),
        (1.0, |it| it.difficulty.confidence = 0.49, false, [Standard, Standard, Standard]),
        (1.0, |it| it.difficulty.confidence = 0.5, false, [Fast, Fast, Fast]),
        (1.0, |_| {}, true, [Standard, Standard, Standard]),
        (1.0, |it| it.difficulty.confidence = 0.1, true, [Frontier, Frontier, Frontier]),
        (1.0, |it| it.plan_depth.value = 1.49, false, [Fast, Fast, Fast]),
        (1.0, |it| it.plan_depth.value = 1.5, false, [Standard, Fast, Fast]),
        (1.0, |it| it.scope.value = Scope::Architectural, false, [Frontier, Fast, Fast]),
        (1.0, |it| it.review_risk.value = 1.49, false, [Fast, Fast, Fast]),
        (1.0, |it| it.review_risk.value = 1.5, false, [Fast, Fast, Standard]),
        (1.0, |it| it.review_risk.value = 3.0, false, [Fast, Fast, Frontier]),
    ];
    let stages = [Stage::Plan, Stage::Implement, Stage::Review];
    for (row, (difficulty, adjust, escalated, tiers)) in rows.into_iter().enumerate() {
        let mut rated = ratings(difficulty);
        adjust(&mut rated);
        assert_eq!(
            stages.map(|stage| Need::of(stage, Some(&rated), escalated).tier),
            tiers,
            "row {row}"
        );
    }
    assert_eq!(stages.map(|stage| Need::of(stage, None, false).tier), [Standard; 3]);
}

#[test]
fn candidates_are_narrowed_by_family_and_then_by_tier() {
    for (catalogue, wanted, other_than, expected) in [
        ("a:p:fast b:p:standard c:p:frontier", Standard, &[][..], "b"),
        ("a:p:fast c:p:frontier", Standard, &[], "c"),
        ("b:p:standard c:p:frontier", Fast, &[], "b"),
        ("a:p:fast b:p:standard", Frontier, &[], "b"),
        ("a:p:frontier b:q:fast", Frontier, &["p"], "b"),
        ("a:p:standard b:p:frontier", Frontier, &["p"], "b"),
        ("a:p:fast b:q:fast c:r:fast", Fast, &["p", "q"], "c"),
        ("a:p:fast b:q:fast", Fast, &["p", "q"], "a"),
    ] {
        assert_eq!(
            order(catalogue, &need(wanted, other_than), Prefer::default()),
            expected,
            "{catalogue}"
        );
    }
}

#[test]
fn candidates_are_sorted_by_sign_in_price_weight_and_place() {
    let mixed = "a:p:fast:key:$9 b:p:fast:$9 c:p:fast:key:$1";
    for (catalogue, prefer, expected) in [
        (mixed, Prefer::Subscription, "bca"),
        (mixed, Prefer::ApiKey, "cab"),
        ("a:p:fast:key:$1 b:p:fast c:p:fast:key d:p:fast:key:$0", Prefer::Cheapest, "bdac"),
        ("a:p:fast:key b:p:fast:key:$9", Prefer::ApiKey, "ba"),
        ("a:p:fast b:q:fast:$9", Prefer::Subscription, "ba"),
        ("a:p:fast:w5 b:q:fast:w1 c:p:fast:w2", Prefer::Subscription, "cba"),
        ("a:p:fast:$9:w9 b:q:fast:$1:w1", Prefer::Subscription, "ab"),
        ("a:p:fast:key:$1 b:q:fast:key:$1", Prefer::Cheapest, "ab"),
    ] {
        assert_eq!(order(catalogue, &need(Fast, &[]), prefer), expected, "{catalogue}");
    }
}

#[test]
fn a_paused_or_busy_model_is_passed_over_but_never_for_another_tier() {
    let catalogue = ["a:p:standard", "b:p:standard:key", "c:p:frontier"].map(model);
    let paused = Availability::Paused(Timestamp::UNIX_EPOCH);
    let routed = |a, b| {
        route(&catalogue, &need(Standard, &[]), Prefer::default(), |model| match &*model.id {
            "a" => a,
            "b" => b,
            _ => Availability::Free,
        })
    };
    for a in [paused, Availability::Busy] {
        assert!(
            matches!(routed(a, Availability::Free), Route::To(model, why) if model.id == "b" && why.contains("a is"))
        );
    }
    assert_eq!(routed(paused, Availability::Busy), Route::Wait(&catalogue[1], Availability::Busy));
    assert_eq!(routed(paused, Availability::TaskSpent), Route::Wait(&catalogue[0], paused));
}

#[test]
fn one_vendors_model_is_one_family_through_any_worker() {
    for (worker, provider, name, family) in [
        ("codex", None, "gpt-5.5", "openai"),
        ("codex", None, "o4-mini", "openai"),
        ("codex", None, "qwen3-coder", "alibaba"),
        ("claude-code", None, "sonnet", "anthropic"),
        ("claude-code", None, "default", "anthropic"),
        ("pi", Some("openrouter"), "anthropic/claude-opus-4", "anthropic"),
        ("pi", Some("openai-codex"), "gpt-5.5", "openai"),
        ("pi", Some("openrouter"), "z-ai/glm-4.6", "zai"),
        ("claude-code", None, "glm-4.6", "zai"),
        ("pi", Some("local"), "m1", "local"),
        ("command", None, "gpt-5.5", "id"),
    ] {
        let model = Model {
            provider: provider.map(Into::into),
            model: Some(name.into()),
            ..Model::new("id", worker, Fast)
        };
        assert_eq!(model.family(), family, "{name}");
    }
}

#[test]
fn a_sign_in_is_shared_only_at_one_provider_and_endpoint() {
    let sign_in = |worker, name: &str, url: Option<&str>| {
        let (model, base_url) = (Some(name.into()), url.map(Into::into));
        Model { model, base_url, ..Model::new("id", worker, Fast) }.sign_in()
    };
    assert_eq!(sign_in("pi", "groq/a", None), sign_in("pi", "groq/b", None));
    assert_ne!(sign_in("pi", "groq/a", None), sign_in("pi", "openai/a", None));
    assert_eq!(sign_in("codex", "a", None), sign_in("codex", "b", None));
    assert_ne!(sign_in("codex", "a", None), sign_in("codex", "a", Some("http://localhost/v1")));
}

#[test]
fn a_price_is_found_by_id_name_or_alias_unless_it_is_set() {
    let named = |name: &str| Model { model: Some(name.into()), ..Model::new("id", "pi", Fast) };
    let own = Some(Usd::dollars(2));
    for (model, input) in [
        (named("claude-sonnet-4-5"), Some(3)),
        (named("sonnet"), Some(4)),
        (named("opus[1m]"), Some(5)),
        (named("gpt-5.5"), Some(6)),
        (Model { provider: Some("openrouter".into()), ..named("openai/gpt-5.5") }, Some(7)),
        (Model { price_id: Some("openrouter/openai/gpt-5.5".into()), ..named("sonnet") }, Some(7)),
        (Model { price_in: own, price_out: own, ..named("sonnet") }, Some(2)),
        (named("gpt-9"), None),
    ] {
        assert_eq!(table().complete(&model).price_in, input.map(Usd::dollars), "{model:?}");
    }
    assert_eq!(table().complete(&named("sonnet")).quota_weight, Some(4.0));
    let usage = Usage { input: 1_000, cache_read: 9_000, cache_write: 500, output: 100 };
    assert_eq!(
        table().complete(&named("sonnet")).price().unwrap().of(&usage),
        Usd::from_micros(7_600)
    );
}

fn tier() -> impl Strategy<Value = Tier> {
    prop::sample::select(vec![Fast, Standard, Frontier])
}

fn catalogue() -> impl Strategy<Value = Vec<Model>> {
    let entry = ("[pqr]", tier(), "(:key)?(:\\$[0-3])?(:w[1-3])?");
    prop::collection::vec(entry, 1..7).prop_map(|entries| {
        let entries = entries.iter().enumerate();
        entries
            .map(|(id, (vendor, tier, rest))| model(&format!("{id}:{vendor}:{tier}{rest}")))
            .collect()
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn no_stage_runs_below_its_tier_or_in_the_implementers_family_while_it_need_not(
        catalogue in catalogue(),
        wanted in tier(),
        implementer in prop::option::of("[pqr]"),
        prefer in prop::sample::select(vec![Prefer::Subscription, Prefer::ApiKey, Prefer::Cheapest]),
        busy in any::<[bool; 7]>(),
    ) {
        let need = need(wanted, implementer.as_deref().as_slice());
        let state = |model: &Model| if busy[model.id.parse::<usize>().unwrap()] { Availability::Busy } else { Availability::Free };
        let (Route::To(chosen, _) | Route::Wait(chosen, _)) = route(&catalogue, &need, prefer, state) else { panic!("no model") };
        let foreign = |model: &Model| Some(model.family()) != implementer;
        let crosses = catalogue.iter().any(foreign);
        prop_assert!(foreign(chosen) || !crosses);
        let capable = catalogue.iter().any(|model| (foreign(model) || !crosses) && model.tier >= wanted);
        prop_assert!(chosen.tier >= wanted || !capable);
    }
}
