//! REST, against `@octokit/openapi`.

use std::collections::{BTreeSet, HashMap};

use jsonschema::Validator;
use provefab_trackers::testing::Exchange;
use serde_json::{Value, json};

struct Description {
    document: Value,
    validators: HashMap<String, Validator>,
}

impl Description {
    fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        value["$ref"].as_str().map_or(value, |to| self.document.pointer(&to[1..]).unwrap())
    }

    /// Plain JSON Schema: references put in place, and `nullable` spelled out.
    fn plain(&self, schema: &Value) -> Value {
        match self.resolve(schema) {
            Value::Array(items) => items.iter().map(|item| self.plain(item)).collect(),
            Value::Object(fields) => {
                let plain: Value = fields.iter().map(|(name, it)| (name, self.plain(it))).collect();
                let nullable = plain["nullable"] == true;
                if nullable { json!({ "anyOf": [plain, { "type": "null" }] }) } else { plain }
            }
            other => other.clone(),
        }
    }

    /// The path template that fits with the most literal segments, and its operation.
    fn operation(&self, exchange: &Exchange) -> (String, Value) {
        let (method, path) = (exchange.method.to_lowercase(), exchange.path.split('/'));
        let fits = |template: &str| {
            template.split('/').count() == path.clone().count()
                && template.split('/').zip(path.clone()).all(|(t, p)| t == p || t.starts_with('{'))
        };
        let (template, item) = (self.document["paths"].as_object().unwrap().iter())
            .filter(|(template, item)| fits(template) && item.get(&method).is_some())
            .min_by_key(|(template, _)| template.matches('{').count())
            .unwrap_or_else(|| panic!("GitHub has no {method} {}", exchange.path));
        (format!("{method} {template}"), item[&method].clone())
    }

    fn departures(&mut self, schema: &Value, instance: &Value) -> Vec<String> {
        let key = schema.to_string();
        if !self.validators.contains_key(&key) {
            let options = jsonschema::draft7::options().should_validate_formats(true);
            self.validators.insert(key.clone(), options.build(&self.plain(schema)).unwrap());
        }
        let errors = self.validators[&key].iter_errors(instance);
        errors.map(|error| format!("{}: {}", error.instance_path(), error.masked())).collect()
    }

    fn check(&mut self, exchange: &Exchange, operation: &Value) -> Vec<String> {
        let body = |of: &Value| of["content"]["application/json"]["schema"].clone();
        let mut checks = Vec::new();
        for (name, value) in &exchange.query {
            let declared = operation["parameters"].as_array().unwrap().iter();
            let parameter = declared.map(|it| self.resolve(it)).find(|it| it["name"] == **name);
            let value = value.parse::<u64>().map_or(json!(value), Value::from);
            checks.push((parameter.map_or(json!(false), |it| it["schema"].clone()), value));
        }
        if !exchange.request.is_null() {
            checks.push((body(&operation["requestBody"]), exchange.request.clone()));
        }
        // GitHub gives 304 for any `GET`, and describes it for only some.
        if exchange.status != 304 {
            let Some(response) = operation["responses"].get(exchange.status.to_string()) else {
                return vec![format!("{} is not described", exchange.status)];
            };
            let schema = Some(body(self.resolve(response))).filter(|schema| !schema.is_null());
            checks.push((schema.unwrap_or(json!({ "type": "null" })), exchange.answer.clone()));
        }
        checks.iter().flat_map(|(schema, instance)| self.departures(schema, instance)).collect()
    }
}

#[tokio::test]
async fn every_request_and_answer_is_as_github_describes_it() {
    let document = serde_json::from_str(&crate::description("openapi.json")).unwrap();
    let mut github = Description { document, validators: HashMap::new() };
    let (mut used, mut departures) = (BTreeSet::new(), BTreeSet::new());
    let traffic = crate::traffic().await;
    for exchange in traffic.iter().filter(|it| !it.path.ends_with("/graphql")) {
        let (name, operation) = github.operation(exchange);
        let found = github.check(exchange, &operation);
        departures.extend(found.into_iter().map(|departure| format!("{name}: {departure}")));
        used.insert(name);
    }
    assert_eq!(departures, BTreeSet::new());
    assert_eq!(used.len(), 19, "every operation that the client knows: {used:#?}");

    let mut wrong = traffic.into_iter().find(|it| it.path.ends_with("/merge")).unwrap();
    wrong.request["sha"] = json!(1);
    assert_eq!(github.check(&wrong, &github.operation(&wrong).1).len(), 1, "the check can fail");
}
