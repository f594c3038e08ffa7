AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Taskhook, outbound webhooks for a task tracker

Metadata:
  cfn-lint:
    config:
      # It finds that an empty RetainedSealingKeyArn is no ARN and an empty SecurityGroupIds no id, but they are then unused.
      ignore_checks: [W1030, W1033]

Parameters:
  MailFrom:
    Type: String
    Description: The address that mail about webhooks comes from.
    AllowedPattern: '^[A-Za-z0-9._%+''=-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$'
    ConstraintDescription: must be a bare ASCII address, such as webhooks@example.com
  OperatorEmail:
    Type: String
    Description: Gets the alarms, and the mail of tenants with no known owner.
    AllowedPattern: '^[A-Za-z0-9._%+''=-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$'
    ConstraintDescription: must be a bare ASCII address, such as ops@example.com
  AppUrl:
    Type: String
    Description: The tracker's origin, for links, CORS and who may frame the settings page.
    AllowedPattern: '^https?://[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?$'
    ConstraintDescription: must be a lower-case origin with no path or final slash, such as https://tasks.example.com
  CreateMailIdentity:
    Type: String
    Description: Answer false if SES knows MailFrom's domain, as production needs. True has SES verify the address alone, for a trial.
    Default: "true"
    AllowedValues: ["true", "false"]
  DefaultLocale:
    Type: String
    Description: The language of mail and chat messages for tenants that have not chosen one.
    Default: en
    AllowedValues: [en, ja]
  JwksUrl:
    Type: String
    Description: The key set that verifies RS256 or ES256 tokens. Empty means HS256 with the stack's token secret.
    Default: ""
    AllowedPattern: '^(https://[^\s/]+(/\S*)?)?$'
    ConstraintDescription: must be empty or an https URL
  JwtIssuer:
    Type: String
    Description: What a token's iss claim must equal. Empty accepts any issuer.
    Default: ""
    AllowedPattern: '^(\S(.*\S)?)?$'
    ConstraintDescription: must be empty or an issuer with no space around it, such as https://id.example.com/
  PublicApiUrl:
    Type: String
    Description: The API's address behind a domain of your own, for the URLs of pull webhooks. Empty means ApiUrl.
    Default: ""
    AllowedPattern: '^(https?://[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?(/[A-Za-z0-9._~-]+)*)?$'
    ConstraintDescription: must be empty or a URL with a lower-case host and no final slash, such as https://tasks.example.com/hooks
  SubnetIds:
    Type: String
    Description: Private subnets with a NAT gateway, separated by commas, through which requests leave. Empty uses no VPC.
    Default: ""
    AllowedPattern: '^(subnet-[0-9a-f]+(, ?subnet-[0-9a-f]+){0,15})?$'
    ConstraintDescription: must be empty or up to 16 subnet ids, such as subnet-0a1b2c3d,subnet-4e5f6a7b
  SecurityGroupIds:
    Type: String
    Description: The security groups that go with SubnetIds, separated by commas.
    Default: ""
    AllowedPattern: '^(sg-[0-9a-f]+(, ?sg-[0-9a-f]+){0,4})?$'
    ConstraintDescription: must be empty or up to 5 security group ids, such as sg-0a1b2c3d
  SourceAddresses:
    Type: String
    Description: The NAT gateways' public addresses, separated by commas, which the settings page shows.
    Default: ""
    AllowedPattern: '^((((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])(/(3[0-2]|[12]?[0-9]))?)(, ?(?!$)|$))*$'
    ConstraintDescription: must be empty or IPv4 addresses or networks, such as 203.0.113.10,203.0.113.11
  AllowedNetworks:
    Type: String
    Description: Non-public networks that webhooks may reach, separated by commas.
    Default: ""
    AllowedPattern: '^((((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])/(3[0-2]|[12]?[0-9])|[0-9A-Fa-f]{0,4}(:[0-9A-Fa-f]{0,4}){2,7}/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))(, ?(?!$)|$))*$'
    ConstraintDescription: must be empty or networks in CIDR notation, such as 10.1.0.0/16,fd00::/8
  RetryDelays:
    Type: String
    Description: Seconds before the second, third, fourth and fifth attempts.
    Default: 30,300,1800,7200
    AllowedPattern: '^[1-9][0-9]{0,4}(, ?[1-9][0-9]{0,4}){3}$'
    ConstraintDescription: must be four numbers from 1 to 99999, such as 30,300,1800,7200
  RequestTimeout:
    Type: String
    Description: Seconds that one attempt may take.
    Default: "15"
    AllowedPattern: '^([1-9]|[12][0-9]|30)$'
    ConstraintDescription: must be a whole number from 1 to 30
  RetentionDays:
    Type: String
    Description: Days that delivery history is kept.
    Default: "90"
    AllowedPattern: '^[1-9][0-9]{0,2}$'
    ConstraintDescription: must be a whole number from 1 to 999
  EventLogDays:
    Type: String
    Description: Days that every event of a project with a webhook is kept, taken or not, and at most RetentionDays. 0 keeps none.
    Default: "30"
    AllowedPattern: '^(0|[1-9][0-9]{0,2})$'
    ConstraintDescription: must be a whole number from 0 to 999
  OrderedEvents:
    Type: String
    Description: True adds a FIFO queue for events, which webhooks that keep the order need. Going back to false deletes it.
    Default: "false"
    AllowedValues: ["true", "false"]
  MaxQueueDelay:
    Type: String
    Description: The longest wait, in seconds, that SQS carries. Longer ones go through EventBridge Scheduler.
    Default: "900"
    AllowedPattern: '^([1-9][0-9]?|[1-8][0-9]{2}|900)$'
    ConstraintDescription: must be a whole number from 1 to 900
  MaxConcurrency:
    Type: Number
    Description: Batches that the deliveries queue may run at once. The other queues run 2 each, or as many if this is over 4.
    Default: 4
    MinValue: 2
    MaxValue: 1000
  OutageThreshold:
    Type: Number
    Description: How many webhooks must begin to fail within 10 minutes for an alarm, since the fault is then likely yours.
    Default: 10
    MinValue: 1
  LogRetentionDays:
    Type: Number
    Description: Days that the functions' logs are kept.
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365]
  Architecture:
    Type: String
    Description: The functions' processor. It must be the one that they were built for.
    Default: arm64
    AllowedValues: [arm64, x86_64]
  RetainedTableName:
    Type: String
    Description: The table of a deleted stack, to carry on with. Empty makes a new one.
    Default: ""
    AllowedPattern: '^([A-Za-z0-9_.-]{3,255})?$'
    ConstraintDescription: must be empty or the name of a DynamoDB table
  RetainedSealingKeyArn:
    Type: String
    Description: The sealing key that belongs to RetainedTableName. Empty makes a new one.
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:\S+)?$'
    ConstraintDescription: must be empty or the full ARN of a secret

Rules:
  TableNeedsItsKey:
    RuleCondition: !Not [!Equals [!Ref RetainedTableName, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref RetainedSealingKeyArn, ""]]
        AssertDescription: RetainedTableName needs RetainedSealingKeyArn, since no other key opens its webhooks.
  KeyNeedsItsTable:
    RuleCondition: !Not [!Equals [!Ref RetainedSealingKeyArn, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref RetainedTableName, ""]]
        AssertDescription: RetainedSealingKeyArn needs RetainedTableName.
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [!Equals [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds.
  SecurityGroupsNeedSubnets:
    RuleCondition: !Not [!Equals [!Ref SecurityGroupIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SubnetIds, ""]]
        AssertDescription: SecurityGroupIds needs SubnetIds.

Conditions:
  OwnsStorage: !Equals [!Ref RetainedTableName, ""]
  OwnsMailIdentity: !Equals [!Ref CreateMailIdentity, "true"]
  HasPublicApiUrl: !Not [!Equals [!Ref PublicApiUrl, ""]]
  HasSubnets: !Not [!Equals [!Ref SubnetIds, ""]]
  HasOrderedEvents: !Equals [!Ref OrderedEvents, "true"]
  # A new account may run 10 functions at once. The three queues then take at most 2 + 4 + 2, and the API has the rest.
  # The ordered queue's 2 stand in for those of the events queue, since the core sends to one or the other.
  FitsNewAccount: !Or
    - !Equals [!Ref MaxConcurrency, "2"]
    - !Equals [!Ref MaxConcurrency, "3"]
    - !Equals [!Ref MaxConcurrency, "4"]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 128
    Environment:
      Variables:
        STACK_NAME: !Ref AWS::StackName
        TABLE_NAME: !If [OwnsStorage, !Ref Table, !Ref RetainedTableName]
        SEALING_KEY_ID: !If [OwnsStorage, !GetAtt SealingKey.Id, !Ref RetainedSealingKeyArn]
        TOKEN_SECRET_ID: !GetAtt TokenSecret.Id
        DELIVERIES_QUEUE_URL: !Ref DeliveriesQueue
        DELIVERIES_QUEUE_ARN: !GetAtt DeliveriesQueue.Arn
        SLOW_QUEUE_URL: !Ref SlowDeliveriesQueue
        EVENTS_DEAD_LETTER_URL: !Ref EventsDeadLetters
        ORDERED_EVENTS: !Ref OrderedEvents
        ORDERED_EVENTS_DEAD_LETTER_URL: !If [HasOrderedEvents, !Ref OrderedEventsDeadLetters, ""]
        NOTICES_QUEUE_URL: !Ref NoticesQueue
        SCHEDULE_GROUP: !Ref ScheduleGroup
        SCHEDULER_ROLE_ARN: !GetAtt SchedulerRole.Arn
        SCHEDULER_DEAD_LETTER_ARN: !GetAtt SchedulerDeadLetters.Arn
        JWKS_URL: !Ref JwksUrl
        JWT_ISSUER: !Ref JwtIssuer
        PUBLIC_API_URL: !If [HasPublicApiUrl, !Ref PublicApiUrl, !GetAtt HttpApi.ApiEndpoint]
        SOURCE_ADDRESSES: !Ref SourceAddresses
        MAIL_FROM: !Ref MailFrom
        OPERATOR_EMAIL: !Ref OperatorEmail
        APP_URL: !Ref AppUrl
        DEFAULT_LOCALE: !Ref DefaultLocale
        ALLOWED_NETWORKS: !Ref AllowedNetworks
        RETRY_DELAYS: !Ref RetryDelays
        REQUEST_TIMEOUT: !Ref RequestTimeout
        RETENTION_DAYS: !Ref RetentionDays
        EVENT_LOG_DAYS: !Ref EventLogDays
        MAX_QUEUE_DELAY: !Ref MaxQueueDelay

Resources:
  # ---- Storage. The table and its key outlive the stack; neither is of use without the other.

  Table:
    Type: AWS::DynamoDB::Table
    Condition: OwnsStorage
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: ix, AttributeType: S }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: unfinished
          KeySchema:
            - { AttributeName: ix, KeyType: HASH }
            - { AttributeName: sk, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
      TimeToLiveSpecification: { AttributeName: ttl, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }

  SealingKey:
    Type: AWS::SecretsManager::Secret
    Condition: OwnsStorage
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Description: Encrypts the URLs, secrets and headers in Taskhook's table. Never change or rotate it.
      # Any edit to this block makes a new key, which opens none of the stored webhooks.
      GenerateSecretString: { PasswordLength: 64, ExcludePunctuation: true }

  TokenSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Signs the HS256 tokens that Taskhook's API accepts.
      # Any edit to this block makes a new secret, which the tracker does not have.
      GenerateSecretString: { PasswordLength: 64, ExcludePunctuation: true }

  # ---- Queues. Visibility is six times the reader's timeout. The receive counts add up to an hour of tries, which
  # outlasts half an hour of throttling. A dead letter keeps its first enqueue time, so dead-letter queues retain for
  # longer than their sources.

  EventsQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180
      MessageRetentionPeriod: 604800
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt EventsDeadLetters.Arn, maxReceiveCount: 20 }

  OrderedEventsQueue:
    Type: AWS::SQS::Queue
    Condition: HasOrderedEvents
    Properties:
      FifoQueue: true
      # Together these make SQS's limit on calls one for each group, so that a busy project throttles no other.
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      VisibilityTimeout: 180
      MessageRetentionPeriod: 604800
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt OrderedEventsDeadLetters.Arn, maxReceiveCount: 20 }

  DeliveriesQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 420
      MessageRetentionPeriod: 604800
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeliveriesDeadLetters.Arn, maxReceiveCount: 9 }

  # Work for slow receivers has executions of its own, so that it cannot take those of prompt ones.
  SlowDeliveriesQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 420
      MessageRetentionPeriod: 604800
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt SlowDeliveriesDeadLetters.Arn, maxReceiveCount: 9 }

  EventsDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: true

  OrderedEventsDeadLetters:
    Type: AWS::SQS::Queue
    Condition: HasOrderedEvents
    Properties:
      FifoQueue: true
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: true

  DeliveriesDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: true

  SlowDeliveriesDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: true

  SchedulerDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: true

  # Only the core reads this one, if it cares to. What nobody reads expires.
  NoticesQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: true

  CorePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets the tracker's core services send events to Taskhook and mint its tokens.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt EventsQueue.Arn
          - !If
            - HasOrderedEvents
            - { Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt OrderedEventsQueue.Arn }
            - !Ref AWS::NoValue
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !GetAtt TokenSecret.Id
          - Effect: Allow
            Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
            Resource: !GetAtt NoticesQueue.Arn

  # ---- Long waits and mail

  ScheduleGroup:
    Type: AWS::Scheduler::ScheduleGroup

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: scheduler.amazonaws.com }
            Action: sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
                aws:SourceArn: !GetAtt ScheduleGroup.Arn
      Policies:
        - PolicyName: scheduler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt DeliveriesQueue.Arn, !GetAtt SchedulerDeadLetters.Arn]

  MailIdentity:
    Type: AWS::SES::EmailIdentity
    Condition: OwnsMailIdentity
    Properties:
      EmailIdentity: !Ref MailFrom

  # ---- api. Every function builds from the workspace root, so that they share compiled dependencies.

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: api }
    Properties:
      CodeUri: .
      Description: Serves the REST API and the settings page
      Timeout: 20
      Role: !GetAtt ApiRole.Arn
      LoggingConfig: { LogGroup: !Ref ApiLogs }

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ApiLogs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:BatchWriteItem
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - Name: !If [OwnsStorage, !Ref Table, !Ref RetainedTableName]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/unfinished
                  - Name: !If [OwnsStorage, !Ref Table, !Ref RetainedTableName]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt DeliveriesQueue.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !If [OwnsStorage, !GetAtt SealingKey.Id, !Ref RetainedSealingKeyArn]
                  - !GetAtt TokenSecret.Id

  HttpApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  HttpIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ApiFunction.Arn
      PayloadFormatVersion: "2.0"

  HttpRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: $default
      Target: !Sub integrations/${HttpIntegration}

  # The same function serves it. It is a route only so that it can have a throttle of its own.
  HttpPullRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: POST /pull/{project}/{id}
      Target: !Sub integrations/${HttpIntegration}

  HttpStage:
    Type: AWS::ApiGatewayV2::Stage
    # API Gateway refuses settings for a route that does not exist yet.
    DependsOn: HttpPullRoute
    Properties:
      ApiId: !Ref HttpApi
      # Any other stage would become part of each request's path.
      StageName: $default
      AutoDeploy: true
      # The URL is public, so this bounds what a flood of requests can cost.
      DefaultRouteSettings: { ThrottlingRateLimit: 100, ThrottlingBurstLimit: 200 }
      RouteSettings:
        POST /pull/{project}/{id}: { ThrottlingRateLimit: 50, ThrottlingBurstLimit: 100 }

  HttpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref ApiFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${HttpApi}/*

  # ---- ingest

  IngestFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: ingest }
    Properties:
      CodeUri: .
      Description: Turns events into deliveries
      Timeout: 30
      # CPU comes with memory. With this much, the largest events against the largest filters take under half the timeout.
      MemorySize: 512
      Role: !GetAtt IngestRole.Arn
      LoggingConfig: { LogGroup: !Ref IngestLogs }
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt EventsQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !If [FitsNewAccount, 2, !Ref MaxConcurrency] }

  # SAM's Events cannot have a condition.
  OrderedEventsMapping:
    Type: AWS::Lambda::EventSourceMapping
    Condition: HasOrderedEvents
    Properties:
      FunctionName: !Ref IngestFunction
      EventSourceArn: !GetAtt OrderedEventsQueue.Arn
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: { MaximumConcurrency: !If [FitsNewAccount, 2, !Ref MaxConcurrency] }

  IngestLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  IngestRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      Policies:
        - PolicyName: ingest
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt IngestLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt EventsQueue.Arn
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:BatchWriteItem
                  - dynamodb:PartiQLInsert
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - Name: !If [OwnsStorage, !Ref Table, !Ref RetainedTableName]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt DeliveriesQueue.Arn, !GetAtt EventsDeadLetters.Arn]
              - !If
                - HasOrderedEvents
                - Effect: Allow
                  Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                  Resource: !GetAtt OrderedEventsQueue.Arn
                - !Ref AWS::NoValue
              - !If
                - HasOrderedEvents
                - { Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt OrderedEventsDeadLetters.Arn }
                - !Ref AWS::NoValue

  # ---- dispatcher

  DispatcherFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: dispatcher }
    Properties:
      CodeUri: .
      Description: Signs, sends and retries deliveries
      Timeout: 70
      Role: !GetAtt DispatcherRole.Arn
      LoggingConfig: { LogGroup: !Ref DispatcherLogs }
      # Lanes, recoveries and sweeps feed its own queues for more steps than Lambda's loop detection allows.
      RecursiveLoop: Allow
      # Only this function calls receivers. Join drops the space that may follow a comma.
      VpcConfig: !If
        - HasSubnets
        - SubnetIds: !Split [",", !Join ["", !Split [" ", !Ref SubnetIds]]]
          SecurityGroupIds: !Split [",", !Join ["", !Split [" ", !Ref SecurityGroupIds]]]
        - !Ref AWS::NoValue
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt DeliveriesQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref MaxConcurrency }
        SlowQueue:
          Type: SQS
          Properties:
            Queue: !GetAtt SlowDeliveriesQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !If [FitsNewAccount, 2, !Ref MaxConcurrency] }

  DispatcherLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  DispatcherRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: "sts:AssumeRole" }
      Policies:
        - PolicyName: dispatcher
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt DispatcherLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:SendMessage]
                Resource: [!GetAtt DeliveriesQueue.Arn, !GetAtt SlowDeliveriesQueue.Arn]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt NoticesQueue.Arn
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:BatchWriteItem
                  - dynamodb:PartiQLInsert
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - Name: !If [OwnsStorage, !Ref Table, !Ref RetainedTableName]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/unfinished
                  - Name: !If [OwnsStorage, !Ref Table, !Ref RetainedTableName]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !If [OwnsStorage, !GetAtt SealingKey.Id, !Ref RetainedSealingKeyArn]
              - Effect: Allow
                Action: scheduler:CreateSchedule
                Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${ScheduleGroup}/*
              - Effect: Allow
                Action: iam:PassRole
                Resource: !GetAtt SchedulerRole.Arn
                Condition:
                  StringEquals: { "iam:PassedToService": scheduler.amazonaws.com }
              # SES also checks the recipient's identity and a default configuration set,
              # so the sender is what can be narrowed.
              - Effect: Allow
                Action: ses:SendEmail
                Resource:
                  - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*
                  - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:configuration-set/*
                Condition:
                  StringEquals: { "ses:FromAddress": !Ref MailFrom }
        # Lambda manages the function's network interfaces under this role. The function's own code may not. The policy
        # does not depend on SubnetIds, because Lambda needs it for up to 20 minutes after the function has left a VPC.
        - PolicyName: network
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - ec2:CreateNetworkInterface
                  - ec2:DescribeNetworkInterfaces
                  - ec2:DescribeSubnets
                  - ec2:DeleteNetworkInterface
                  - ec2:AssignPrivateIpAddresses
                  - ec2:UnassignPrivateIpAddresses
                Resource: "*"
              - Effect: Deny
                Action: ec2:*
                Resource: "*"
                Condition:
                  ArnLike: { "lambda:SourceFunctionArn": "arn:*:lambda:*:*:function:*" }

  # ---- Alarms. docs/runbook.md has a section for each.

  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      Subscription:
        - { Protocol: email, Endpoint: !Ref OperatorEmail }

  EventsDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Events were refused or kept failing. `taskhook dead-letters` says why.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt EventsDeadLetters.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OrderedEventsDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasOrderedEvents
    Properties:
      AlarmDescription: Ordered events were refused or kept failing, which leaves a gap. `taskhook dead-letters` says why.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt OrderedEventsDeadLetters.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DeliveriesDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The dispatcher gave up on some work. Read its logs, then run `taskhook dead-letters redrive`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeliveriesDeadLetters.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SlowDeliveriesDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The dispatcher gave up on some work for a slow receiver. Read its logs, then run `taskhook dead-letters redrive`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt SlowDeliveriesDeadLetters.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SchedulerDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Scheduler could not queue a retry. Run `taskhook doctor`, then `taskhook dead-letters redrive`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt SchedulerDeadLetters.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  EventsAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event has waited over 10 minutes. Check ingest's logs and throttles.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt EventsQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OrderedEventsAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasOrderedEvents
    Properties:
      AlarmDescription: An ordered event has waited over 10 minutes, and holds up its project. Check ingest's logs and throttles.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt OrderedEventsQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DeliveriesAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A delivery has been queued over 25 minutes. Check the dispatcher's logs, throttles and MaxConcurrency.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeliveriesQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      # A message may be delayed on purpose for 900 of these seconds.
      Threshold: 1500
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SlowDeliveriesAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Work for a slow receiver has been queued over 25 minutes. Check the dispatcher's logs, throttles and MaxConcurrency.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt SlowDeliveriesQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      # A message may be delayed on purpose for 900 of these seconds.
      Threshold: 1500
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # SQS leaves a message out of its age once it has been received three times. The dispatcher's own figure does not.
  LaneDelayAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A webhook's lane was served over 10 minutes late. Check the dispatcher's logs, throttles and MaxConcurrency.
      Namespace: Taskhook
      MetricName: LaneDelaySeconds
      Dimensions: [{ Name: Stack, Value: !Ref "AWS::StackName" }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OutageAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Many webhooks have begun to fail together, so the way out may be broken. See the runbook.
      Namespace: Taskhook
      MetricName: WebhooksBeganToFail
      Dimensions: [{ Name: Stack, Value: !Ref "AWS::StackName" }]
      Statistic: Sum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: !Ref OutageThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API answered 5xx. The api function crashed, was throttled or could not reach AWS.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref HttpApi }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  IngestErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The ingest function crashed, timed out or could not start. Read its logs.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref IngestFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DispatcherErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The dispatcher crashed, timed out or could not start. Read its logs.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref DispatcherFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  MailFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: SES refused a mail about a webhook. Run `taskhook doctor`.
      Namespace: Taskhook
      MetricName: MailFailures
      Dimensions: [{ Name: Stack, Value: !Ref "AWS::StackName" }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  UnreadableSecretsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sealing key does not open stored webhooks, which are sent nothing. Restore the key.
      Namespace: Taskhook
      MetricName: UnreadableSecrets
      Dimensions: [{ Name: Stack, Value: !Ref "AWS::StackName" }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  UnreadableItemsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Some stored items cannot be read, most likely because a later release wrote them. Deploy that release again.
      Namespace: Taskhook
      MetricName: UnreadableItems
      Dimensions: [{ Name: Stack, Value: !Ref "AWS::StackName" }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      # Dashboard names are shared by all regions.
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub
        - |
          {"widgets": [
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Attempts", "region": "${AWS::Region}", "stat": "Sum", "period": 300,
              "metrics": [
                ["Taskhook", "AttemptsSucceeded", "Stack", "${AWS::StackName}"],
                ["Taskhook", "AttemptsFailed", "Stack", "${AWS::StackName}"],
                ["Taskhook", "WebhooksBeganToFail", "Stack", "${AWS::StackName}"],
                ["Taskhook", "Deactivations", "Stack", "${AWS::StackName}"]
              ]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Waiting messages", "region": "${AWS::Region}", "stat": "Maximum", "period": 300,
              "metrics": [
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${EventsQueue.QueueName}", {"label": "events"}],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeliveriesQueue.QueueName}", {"label": "deliveries"}],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${SlowDeliveriesQueue.QueueName}", {"label": "slow deliveries"}],
                ["AWS/SQS", "ApproximateNumberOfMessagesDelayed", "QueueName", "${DeliveriesQueue.QueueName}", {"label": "delayed deliveries"}]
              ]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Oldest message (seconds)", "region": "${AWS::Region}", "stat": "Maximum", "period": 300,
              "metrics": [
                ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${EventsQueue.QueueName}", {"label": "events"}],
                ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${DeliveriesQueue.QueueName}", {"label": "deliveries"}],
                ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${SlowDeliveriesQueue.QueueName}", {"label": "slow deliveries"}]
              ]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Lanes (seconds)", "region": "${AWS::Region}", "stat": "Maximum", "period": 300,
              "metrics": [
                ["Taskhook", "LaneDelaySeconds", "Stack", "${AWS::StackName}"],
                ["Taskhook", "LaneWaitSeconds", "Stack", "${AWS::StackName}"]
              ]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Dead letters", "region": "${AWS::Region}", "stat": "Maximum", "period": 300,
              "metrics": [
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${EventsDeadLetters.QueueName}", {"label": "events"}],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeliveriesDeadLetters.QueueName}", {"label": "deliveries"}],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${SlowDeliveriesDeadLetters.QueueName}", {"label": "slow deliveries"}],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${SchedulerDeadLetters.QueueName}", {"label": "scheduler"}]
              ]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Function errors and throttles", "region": "${AWS::Region}", "stat": "Sum", "period": 300,
              "metrics": [
                ["AWS/Lambda", "Errors", "FunctionName", "${ApiFunction}", {"label": "api errors"}],
                ["AWS/Lambda", "Errors", "FunctionName", "${IngestFunction}", {"label": "ingest errors"}],
                ["AWS/Lambda", "Errors", "FunctionName", "${DispatcherFunction}", {"label": "dispatcher errors"}],
                ["AWS/Lambda", "Throttles", "FunctionName", "${ApiFunction}", {"label": "api throttles"}],
                ["AWS/Lambda", "Throttles", "FunctionName", "${IngestFunction}", {"label": "ingest throttles"}],
                ["AWS/Lambda", "Throttles", "FunctionName", "${DispatcherFunction}", {"label": "dispatcher throttles"}]
              ]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Unfinished work", "region": "${AWS::Region}", "stat": "Sum", "period": 300,
              "metrics": [
                ["Taskhook", "RecordsReturned", "Stack", "${AWS::StackName}"],
                ["Taskhook", "BatchWriteFailures", "Stack", "${AWS::StackName}"],
                ["Taskhook", "EventsWithoutTenant", "Stack", "${AWS::StackName}"],
                ["Taskhook", "MailFailures", "Stack", "${AWS::StackName}"],
                ["Taskhook", "UnreadableSecrets", "Stack", "${AWS::StackName}"],
                ["Taskhook", "UnreadableItems", "Stack", "${AWS::StackName}"]
              ]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "API requests", "region": "${AWS::Region}", "stat": "Sum", "period": 300,
              "metrics": [
                ["AWS/ApiGateway", "Count", "ApiId", "${HttpApi}"],
                ["AWS/ApiGateway", "4xx", "ApiId", "${HttpApi}"],
                ["AWS/ApiGateway", "5xx", "ApiId", "${HttpApi}"]
              ]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Duration (p99, ms)", "region": "${AWS::Region}", "stat": "p99", "period": 300,
              "metrics": [
                ["AWS/Lambda", "Duration", "FunctionName", "${ApiFunction}", {"label": "api"}],
                ["AWS/Lambda", "Duration", "FunctionName", "${IngestFunction}", {"label": "ingest"}],
                ["AWS/Lambda", "Duration", "FunctionName", "${DispatcherFunction}", {"label": "dispatcher"}]
              ]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Concurrency", "region": "${AWS::Region}", "stat": "Maximum", "period": 300,
              "metrics": [
                ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${ApiFunction}", {"label": "api"}],
                ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${IngestFunction}", {"label": "ingest"}],
                ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${DispatcherFunction}", {"label": "dispatcher"}]
              ]}}${FifoWidget}
          ]}
        - FifoWidget: !If
            - HasOrderedEvents
            - !Sub |
              , {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Ordered events", "region": "${AWS::Region}", "stat": "Maximum", "period": 300,
                "metrics": [
                  ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${OrderedEventsQueue.QueueName}", {"label": "waiting"}],
                  ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${OrderedEventsDeadLetters.QueueName}", {"label": "dead letters"}],
                  ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${OrderedEventsQueue.QueueName}", {"label": "oldest (seconds)", "yAxis": "right"}]
                ]}}
            - ""

Outputs:
  ApiUrl:
    Description: The REST API and the settings page
    Value: !GetAtt HttpApi.ApiEndpoint
  EventsQueueUrl:
    Description: Where the core services send events
    Value: !Ref EventsQueue
  EventsQueueArn:
    Description: The same queue, for IAM policies
    Value: !GetAtt EventsQueue.Arn
  OrderedEventsQueueUrl:
    Condition: HasOrderedEvents
    Description: Where the core services send events instead, for webhooks that keep the order
    Value: !Ref OrderedEventsQueue
  NoticesQueueUrl:
    Description: Where the core services may read of switched webhooks and failed deliveries
    Value: !Ref NoticesQueue
  TokenSecretArn:
    Description: The secret that signs HS256 tokens
    Value: !GetAtt TokenSecret.Id
  CorePolicyArn:
    Description: Attach this policy to the roles of the core services
    Value: !Ref CorePolicy
  TableName:
    Description: The table, which outlives the stack
    Value: !If [OwnsStorage, !Ref Table, !Ref RetainedTableName]
  SealingKeyArn:
    Description: The table's key, which outlives the stack
    Value: !If [OwnsStorage, !GetAtt SealingKey.Id, !Ref RetainedSealingKeyArn]
  DeliveriesQueueUrl:
    Description: The dispatcher's queue
    Value: !Ref DeliveriesQueue
  SlowDeliveriesQueueUrl:
    Description: The dispatcher's queue for slow receivers
    Value: !Ref SlowDeliveriesQueue
  EventsDeadLetterUrl:
    Description: Events that were refused or kept failing
    Value: !Ref EventsDeadLetters
  OrderedEventsDeadLetterUrl:
    Condition: HasOrderedEvents
    Description: Ordered events that were refused or kept failing
    Value: !Ref OrderedEventsDeadLetters
  DeliveriesDeadLetterUrl:
    Description: Work that the dispatcher kept failing at
    Value: !Ref DeliveriesDeadLetters
  SlowDeliveriesDeadLetterUrl:
    Description: Work for slow receivers that the dispatcher kept failing at
    Value: !Ref SlowDeliveriesDeadLetters
  SchedulerDeadLetterUrl:
    Description: Retries that Scheduler could not queue
    Value: !Ref SchedulerDeadLetters
  ApiFunctionName:
    Description: The api function
    Value: !Ref ApiFunction
  IngestFunctionName:
    Description: The ingest function
    Value: !Ref IngestFunction
  DispatcherFunctionName:
    Description: The dispatcher function
    Value: !Ref DispatcherFunction
