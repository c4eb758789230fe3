# Alarms, each pointing at its section of docs/runbook.md.

resource "aws_sns_topic" "alarms" {
  #checkov:skip=CKV_AWS_26:CloudWatch cannot publish to a topic under AWS's SNS key, and alarms hold only counts.
  name = "${var.name}-alarms"
  tags = var.tags
}

resource "aws_sns_topic_policy" "alarms" {
  arn = aws_sns_topic.alarms.arn

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = local.principal.cloudwatch }
      Action    = "sns:Publish"
      Resource  = aws_sns_topic.alarms.arn
      Condition = { StringEquals = { "aws:SourceAccount" = local.account } }
    }]
  })
}

resource "aws_sns_topic_subscription" "email" {
  for_each = var.alarm_emails

  topic_arn = aws_sns_topic.alarms.arn
  protocol  = "email"
  endpoint  = each.key
}

# API Gateway has no metric for one status or route, so these are counted in the access log. That
# format cannot give a metric a fixed dimension, hence a namespace for each deployment.
resource "aws_cloudwatch_log_metric_filter" "gateway" {
  for_each = {
    Throttled  = "{ $.status = \"429\" }"
    TurnedAway = "{ $.route = \"/notify/*\" && ($.status = \"403\" || $.status = \"404\" || $.status = \"413\") }"
  }

  name           = "${var.name}-${each.key}"
  log_group_name = aws_cloudwatch_log_group.access.name
  pattern        = each.value

  metric_transformation {
    namespace = local.gateway_log.namespace
    name      = each.key
    value     = "1"
  }
}

locals {
  # Where each kind of metric is found.
  ours        = { namespace = "paidonce", dimensions = { Deployment = var.name } }
  gateway     = { namespace = "AWS/ApiGateway", dimensions = { ApiName = aws_api_gateway_rest_api.this.name, Stage = local.stage } }
  gateway_log = { namespace = "paidonce/${var.name}", dimensions = {} }
  table       = { namespace = "AWS/DynamoDB", dimensions = { TableName = local.table_name } }
  index       = { for name in ["due", "list", "journal"] : name => { namespace = "AWS/DynamoDB", dimensions = { TableName = local.table_name, GlobalSecondaryIndexName = name } } }
  queue       = { for key, queue in aws_sqs_queue.this : key => { namespace = "AWS/SQS", dimensions = { QueueName = queue.name } } }
  dead_queue  = { for key, queue in aws_sqs_queue.dead : key => { namespace = "AWS/SQS", dimensions = { QueueName = queue.name } } }
  function    = { for key, it in aws_lambda_function.this : key => { namespace = "AWS/Lambda", dimensions = { FunctionName = it.function_name } } }

  # Unless it says otherwise, an alarm rings when a five-minute sum is above zero.
  alarms = merge(
    {
      notice-backlog  = { section = "backlog", source = local.queue.notices, metric = "ApproximateAgeOfOldestMessage", statistic = "Maximum", above = 120, seconds = 60, periods = 3 }
      overdue-work    = { section = "backlog", source = local.ours, metric = "OldestDueAge", statistic = "Maximum", above = 600, seconds = 60, periods = 3 }
      bad-signatures  = { section = "bad-signatures", source = local.ours, metric = "NoticesRefused", above = 10 }
      turned-away     = { section = "turned-away", source = local.gateway_log, metric = "TurnedAway" }
      new-cases       = { section = "new-cases", source = local.ours, metric = "CasesOpened" }
      failed-requests = { section = "errors", source = local.gateway, metric = "5XXError", above = 5 }
      failed-jobs     = { section = "errors", source = local.ours, metric = "JobsFailed", periods = 3 }
      configuration   = { section = "errors", source = local.ours, metric = "ConfigFailures", periods = 2 }
      gateway-limit   = { section = "throttles", source = local.gateway_log, metric = "Throttled" }
      table-reads     = { section = "throttles", source = local.table, metric = "ReadThrottleEvents" }
      table-writes    = { section = "throttles", source = local.table, metric = "WriteThrottleEvents" }
    },
    { for key, source in local.index : "${key}-index-writes" => { section = "throttles", source = source, metric = "WriteThrottleEvents" } },
    {
      for key, source in local.dead_queue :
      "dead-${key}" => { section = "dead-letters", source = source, metric = "ApproximateNumberOfMessagesVisible", statistic = "Maximum" }
    },
    { for key, source in local.function : "${key}-errors" => { section = "errors", source = source, metric = "Errors" } },
    { for key, source in local.function : "${key}-throttles" => { section = "throttles", source = source, metric = "Throttles" } },
  )
}

resource "aws_cloudwatch_metric_alarm" "above" {
  for_each = local.alarms

  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = "See docs/runbook.md#${each.value.section}"
  namespace           = each.value.source.namespace
  dimensions          = each.value.source.dimensions
  metric_name         = each.value.metric
  statistic           = try(each.value.statistic, "Sum")
  period              = try(each.value.seconds, 300)
  evaluation_periods  = try(each.value.periods, 1)
  comparison_operator = "GreaterThanThreshold"
  threshold           = try(each.value.above, 0)
  treat_missing_data  = "notBreaching"
  alarm_actions       = [aws_sns_topic.alarms.arn]
  tags                = var.tags
}

# A reconciler that does not run emits nothing, so here silence is the alarm.
resource "aws_cloudwatch_metric_alarm" "reconciler_stopped" {
  alarm_name          = "${var.name}-reconciler-stopped"
  alarm_description   = "See docs/runbook.md#reconciler-stopped"
  namespace           = local.ours.namespace
  dimensions          = local.ours.dimensions
  metric_name         = "Passes"
  statistic           = "Sum"
  period              = 300
  evaluation_periods  = 2
  comparison_operator = "LessThanThreshold"
  threshold           = 1
  treat_missing_data  = "breaching"
  alarm_actions       = [aws_sns_topic.alarms.arn]
  ok_actions          = [aws_sns_topic.alarms.arn]
  tags                = var.tags
}
