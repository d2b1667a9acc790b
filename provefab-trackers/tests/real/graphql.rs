//! GraphQL, against `@octokit/graphql-schema`.

use apollo_compiler::{
    ExecutableDocument, Schema, executable::SelectionSet, request::coerce_variable_values,
    validation::Valid,
};
use serde_json::Value;

/// Every field in `answer` was asked for, and is null only where the schema allows that.
fn check_answer(selections: &SelectionSet, answer: &Value) {
    if let Value::Array(items) = answer {
        return items.iter().for_each(|item| check_answer(selections, item));
    }
    let fragments = selections.selections.iter().filter_map(|it| it.as_inline_fragment());
    let fields: Vec<_> =
        selections.fields().chain(fragments.flat_map(|it| it.selection_set.fields())).collect();
    let Some(object) = answer.as_object() else {
        return assert!(answer.is_null() || fields.is_empty());
    };
    assert_eq!(object.len(), fields.len(), "{answer}");
    for field in fields {
        let value = &object[field.response_key().as_str()];
        assert!(!(value.is_null() && field.ty().is_non_null()), "{} is null", field.name);
        check_answer(&field.selection_set, value);
    }
}

#[tokio::test]
async fn every_query_and_answer_fits_the_schema() {
    // GitHub's schema breaks a few strict rules itself.
    let schema = Schema::parse(crate::description("schema.graphql"), "schema.graphql");
    let schema = Valid::assume_valid(schema.unwrap_or_else(|invalid| invalid.partial));
    let mut queries = crate::traffic().await;
    queries.retain(|exchange| exchange.path == "/api/graphql");
    assert!(queries.iter().any(|it| it.request["variables"]["edits"].is_string()), "none paged");
    for exchange in queries {
        let text = exchange.request["query"].as_str().unwrap();
        let query = ExecutableDocument::parse_and_validate(&schema, text, "query").unwrap();
        let operation = query.operations.get(None).unwrap();
        let variables = serde_json::from_value(exchange.request["variables"].clone()).unwrap();
        coerce_variable_values(&schema, operation, &variables).unwrap();
        assert!(exchange.answer["data"]["repository"]["issue"].is_object());
        check_answer(&operation.selection_set, &exchange.answer["data"]);
    }
}
