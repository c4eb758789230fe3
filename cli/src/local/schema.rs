//! The table and the queues, as the local stack creates them. A test holds them against infra/.

use anyhow::Result;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection,
    ProjectionType, ScalarAttributeType, TimeToLiveSpecification,
};
use aws_sdk_sqs::types::QueueAttributeName as Attribute;
use paidonce_store::attribute::{
    DUE_AT, DUE_INDEX, DUE_KEY, ENTRY, EXPIRES, JOURNAL_AT, JOURNAL_INDEX, JOURNAL_KEY, LIST_AT,
    LIST_INDEX, LIST_KEY, PARTITION, SORT,
};

/// The table's name.
pub const TABLE: &str = "paidonce";
/// The FIFO queue's name.
pub const NOTICE_QUEUE: &str = "paidonce-notices.fifo";
/// The work queue's name.
pub const WORK_QUEUE: &str = "paidonce-work";
/// The region that the emulators claim to be in.
pub const REGION: &str = "us-east-1";
/// The account that they claim to be in.
pub const ACCOUNT: &str = "000000000000";

fn key(partition: &str, sort: &str) -> Result<Vec<KeySchemaElement>> {
    let element =
        |name, kind| KeySchemaElement::builder().attribute_name(name).key_type(kind).build();
    Ok(vec![element(partition, KeyType::Hash)?, element(sort, KeyType::Range)?])
}

/// Creates the table, unless it is there from an earlier run.
pub async fn create_table(client: &aws_sdk_dynamodb::Client) -> Result<()> {
    let mut request =
        (client.create_table().table_name(TABLE).billing_mode(BillingMode::PayPerRequest))
            .set_key_schema(Some(key(PARTITION, SORT)?));
    for name in [PARTITION, SORT, DUE_KEY, DUE_AT, LIST_KEY, LIST_AT, JOURNAL_KEY, JOURNAL_AT] {
        let kind = if name == DUE_AT { ScalarAttributeType::N } else { ScalarAttributeType::S };
        let definition = AttributeDefinition::builder().attribute_name(name).attribute_type(kind);
        request = request.attribute_definitions(definition.build()?);
    }
    let keys_only = || Projection::builder().projection_type(ProjectionType::KeysOnly);
    let with_entry =
        Projection::builder().projection_type(ProjectionType::Include).non_key_attributes(ENTRY);
    for (name, partition, sort, projection) in [
        (DUE_INDEX, DUE_KEY, DUE_AT, keys_only()),
        (LIST_INDEX, LIST_KEY, LIST_AT, keys_only()),
        (JOURNAL_INDEX, JOURNAL_KEY, JOURNAL_AT, with_entry),
    ] {
        let index = (GlobalSecondaryIndex::builder().index_name(name))
            .set_key_schema(Some(key(partition, sort)?))
            .projection(projection.build());
        request = request.global_secondary_indexes(index.build()?);
    }
    match request.send().await {
        Err(error)
            if error.as_service_error().is_some_and(|it| it.is_resource_in_use_exception()) =>
        {
            Ok(())
        }
        result => {
            result?;
            let expiry =
                TimeToLiveSpecification::builder().attribute_name(EXPIRES).enabled(true).build()?;
            client
                .update_time_to_live()
                .table_name(TABLE)
                .time_to_live_specification(expiry)
                .send()
                .await?;
            Ok(())
        }
    }
}

/// Creates both queues, each with its dead-letter queue. Visibility is six of the function's
/// timeouts, as AWS advises.
pub async fn create_queues(client: &aws_sdk_sqs::Client) -> Result<()> {
    for (name, visibility_seconds) in [(NOTICE_QUEUE, "180"), (WORK_QUEUE, "720")] {
        let create = |name: &str| {
            let request = client.create_queue().queue_name(name);
            if !name.ends_with(".fifo") {
                return request;
            }
            (request.attributes(Attribute::FifoQueue, "true"))
                .attributes(Attribute::DeduplicationScope, "messageGroup")
                .attributes(Attribute::FifoThroughputLimit, "perMessageGroupId")
        };
        let dead = name.replacen("paidonce-", "paidonce-dead-", 1);
        create(&dead).attributes(Attribute::MessageRetentionPeriod, "1209600").send().await?;
        let arn = format!("arn:aws:sqs:{REGION}:{ACCOUNT}:{dead}");
        let redrive = serde_json::json!({ "deadLetterTargetArn": arn, "maxReceiveCount": 10 });
        let request = create(name).attributes(Attribute::RedrivePolicy, redrive.to_string());
        request.attributes(Attribute::VisibilityTimeout, visibility_seconds).send().await?;
    }
    Ok(())
}
