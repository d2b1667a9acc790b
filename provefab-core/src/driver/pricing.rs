//! Keeps the catalogue priced. Only the catalogue's own prices stay in memory, not the list.

use std::sync::{Arc, PoisonError};

use super::{Parts, Progress, Provefab};
use crate::{
    Fault,
    settings::{Auth, Model, Period},
};

const ASK_AGAIN: Period = Period::minutes(60);

impl Parts {
    /// The models, with their prices as far as those are known.
    pub(super) fn catalogue(&self) -> Arc<Vec<Model>> {
        self.models.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Provefab {
    /// Asks the feed if that is due. Tasks that come meanwhile wait, so that none runs unpriced.
    pub(super) async fn refresh_prices(&self, parts: &Parts) {
        let listed = |model: &Model| model.model.is_some() || model.price_id.is_some();
        let Some(feed) = parts.price_feed.as_ref().filter(|_| parts.configured.iter().any(listed))
        else {
            return;
        };
        let mut asked = parts.prices_asked.lock().await;
        if asked.is_some_and(|at| self.now() < ASK_AGAIN.after(at)) {
            return;
        }
        match feed.prices().await {
            Ok(table) => {
                let priced = Vec::from_iter(parts.configured.iter().map(|it| table.complete(it)));
                if asked.is_none() {
                    for fault in priced.iter().filter_map(uncapped) {
                        (self.observer)(Progress::Trouble("prices", &fault));
                    }
                }
                *parts.models.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(priced);
            }
            Err(fault) => (self.observer)(Progress::Trouble("prices", &fault)),
        }
        *asked = Some(self.now());
    }
}

/// The warning for a model that seems to cost money, and that no dollar cap can count.
fn uncapped(model: &Model) -> Option<Fault> {
    let sold = model.price_id.is_some() || model.model.is_some() && model.base_url.is_none();
    (sold && model.paid_by() == Auth::ApiKey && model.price().is_none()).then(|| {
        Fault::Permanent(format!(
            "model {} is not in the list, so it counts towards no dollar cap; give it a `price_id` \
             that is, or `price_in` and `price_out`",
            model.id
        ))
    })
}
