//! Holds each call against `infra/permissions.json`, from which Terraform makes the roles.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::AwsCall;

/// A function, a resource and an action.
pub type Grant = [String; 3];

pub fn grants() -> BTreeSet<Grant> {
    let roles: Value =
        serde_json::from_str(include_str!("../../../infra/permissions.json")).unwrap();
    let mut grants = BTreeSet::new();
    for (role, resources) in roles.as_object().unwrap() {
        for (resource, actions) in resources.as_object().unwrap() {
            let actions = actions.as_array().unwrap().iter().map(|it| it.as_str().unwrap());
            grants.extend(actions.map(|action| [role, resource, action].map(String::from)));
        }
    }
    grants
}

/// The actions that IAM checks for a call, each with the resources that would do.
fn needs(call: &AwsCall) -> Vec<(Vec<String>, String)> {
    let (operation, body) = (&call.operation, &call.body);
    let one = |resource: String, service| vec![(vec![resource], format!("{service}:{operation}"))];
    if let Some(secret) = body["SecretId"].as_str() {
        return one(format!("{secret}_secret"), "secretsmanager");
    }
    if let Some(url) = body["QueueUrl"].as_str() {
        return one(
            if url.ends_with(".fifo") { "notice_queue" } else { "work_queue" }.into(),
            "sqs",
        );
    }
    if let Some(index) = body["IndexName"].as_str() {
        return one(format!("{index}_index"), "dynamodb");
    }
    let keys = call.batch_keys().into_iter().chain(call.written_keys());
    let partitions: Vec<String> = keys.map(|key| key.0).collect();
    let is_named = !partitions.is_empty() && partitions.iter().all(|it| it.starts_with("NAME#"));
    let resources =
        Vec::from_iter(["table".into()].into_iter().chain(is_named.then(|| "named_items".into())));
    // A transaction is authorised by each of its actions.
    let operations = match body["TransactItems"].as_array() {
        Some(actions) => actions
            .iter()
            .flat_map(|it| it.as_object().unwrap().keys())
            .map(|it| format!("{it}Item"))
            .collect(),
        None => vec![operation.clone()],
    };
    operations.iter().map(|it| (resources.clone(), format!("dynamodb:{it}"))).collect()
}

/// The grants that allow a call, or what is missing.
pub fn authorize(role: &str, call: &AwsCall) -> Result<Vec<Grant>, String> {
    static GRANTS: std::sync::LazyLock<BTreeSet<Grant>> = std::sync::LazyLock::new(grants);
    let allow = |(resources, action): (Vec<String>, String)| {
        let mut options = resources.iter().map(|it| [role.into(), it.clone(), action.clone()]);
        let grant = options.find(|grant| GRANTS.contains(grant));
        grant.ok_or_else(|| format!("{role} may not {action} on {}", resources[0]))
    };
    needs(call).into_iter().map(allow).collect()
}
