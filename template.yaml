AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Collector polls listing sources on a schedule and keeps every listing once.

Parameters:
  Schedule:
    Type: String
    Default: rate(1 minute)
    AllowedPattern: 'rate\((1 +(minute|hour|day)|([2-9]|[1-9]\d+) +(minutes|hours|days))\)|cron\((\S+ +){2}(\? +\S+ +[^?\s]+|[^?\s]+ +\S+ +\?) +\S+\)'
    ConstraintDescription: must be like rate(1 minute), rate(5 minutes) or cron(0/5 6-22 * * ? *), which has six fields and one ? for a day
    Description: How often the function looks for sources that are due.
  Paused:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether every schedule is switched off. The data stays, and can be read.
  TimeoutSeconds:
    Type: Number
    Default: 300
    MinValue: 10
    MaxValue: 900
    Description: The longest invocation. A longer job goes on in the next one.
  MemoryMegabytes:
    Type: Number
    Default: 1024
    MinValue: 256
    MaxValue: 10240
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 7, 14, 30, 60, 90, 180, 365]
  SecretsPrefix:
    Type: String
    Default: collector
    AllowedPattern: "[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+)*"
    ConstraintDescription: must be like collector or flats/prod, with no slash at either end
    Description: The function may read ssm:/PREFIX/* and secretsmanager:PREFIX/*, and no other secret.
  FanOut:
    Type: String
    Default: none
    AllowedValues: [none, sqs]
    Description: With sqs, a tick sends a task for each due source, and a worker function runs it.
  WorkerConcurrency:
    Type: Number
    Default: 5
    MinValue: 2
    MaxValue: 1000
    Description: The most workers at once. Each runs up to ten sources.
  PublishEvents:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether each new, changed, removed and relisted listing goes to EventBridge.
  WebPage:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether a function URL serves the web page, for browsing and marks, to those who have signed in.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: "([^@\\s]+@[^@\\s]+)?"
    ConstraintDescription: must be one e-mail address, or empty
    Description: Where alarms are sent. AWS first asks the address to confirm.
  StoppedAfterMinutes:
    Type: Number
    Default: 30
    MinValue: 20
    MaxValue: 1440
    Description: How long with no finished tick means that the schedule has stopped.
  ToastmastersSnapshots:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether to deploy the function that builds Toastmasters snapshots.
  ToastmastersSchedule:
    Type: String
    Default: rate(1 hour)
    AllowedPattern: 'rate\((1 +(minute|hour|day)|([2-9]|[1-9]\d+) +(minutes|hours|days))\)|cron\((\S+ +){2}(\? +\S+ +[^?\s]+|[^?\s]+ +\S+ +\?) +\S+\)'
    ConstraintDescription: must be like rate(1 minute), rate(5 minutes) or cron(0/5 6-22 * * ? *), which has six fields and one ? for a day
    Description: How often that function builds the newest cached date.
  DeletionProtection:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether the tables refuse to be deleted. Set it after the first deploy, whose rollback it would block.
  Subnets:
    Type: String
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?"
    ConstraintDescription: must be like subnet-0a1b,subnet-2c3d, or empty
    Description: Private subnets to collect from. Sources then see the address of their NAT gateway.
  SecurityGroups:
    Type: String
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?"
    ConstraintDescription: must be like sg-0a1b,sg-2c3d, or empty
    Description: The security groups to use in those subnets. They must allow outbound traffic.
  Dashboard:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether to make a CloudWatch dashboard.

Rules:
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [!Equals [!Ref Subnets, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SecurityGroups, ""]]
        AssertDescription: Subnets needs SecurityGroups too.

Conditions:
  BuildsSnapshots: !Equals [!Ref ToastmastersSnapshots, "true"]
  FansOut: !Equals [!Ref FanOut, sqs]
  Publishes: !Equals [!Ref PublishEvents, "true"]
  ServesPage: !Equals [!Ref WebPage, "true"]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasDashboard: !Equals [!Ref Dashboard, "true"]
  HasSubnets: !And [!Not [!Equals [!Ref Subnets, ""]], !Not [!Equals [!Ref SecurityGroups, ""]]]
  IsProtected: !Equals [!Ref DeletionProtection, "true"]
  IsScheduled: !Equals [!Ref Paused, "false"]

Resources:
  CollectorFunction:
    Type: AWS::Serverless::Function
    Properties:
      # Naming the worker makes this function wait for it, and so for TaskQueuePolicy. Otherwise a tick could
      # learn of the queue before it may send to it. DependsOn cannot name a resource that may be absent.
      Description: !If
        - FansOut
        - !Sub Queues the sources that are due for ${WorkerFunction}.
        - Runs the sources that are due.
      CodeUri: collector_fn/
      Handler: app.handler
      Runtime: python3.13
      Architectures: [arm64]
      Timeout: !Ref TimeoutSeconds
      MemorySize: !Ref MemoryMegabytes
      Layers: [!Ref CollectorLayer]
      Role: !GetAtt CollectorRole.Arn
      VpcConfig: !If
        - HasSubnets
        - SubnetIds: !Split [",", !Ref Subnets]
          SecurityGroupIds: !Split [",", !Ref SecurityGroups]
        - !Ref AWS::NoValue
      LoggingConfig:
        LogGroup: !Ref CollectorLogs
      Environment:
        Variables:
          SOURCES_TABLE: !Ref Sources
          STATE_TABLE: !Ref SourceState
          LISTINGS_TABLE: !Ref ListingsRaw
          ARCHIVE_BUCKET: !Ref Archive
          TASK_QUEUE: !If [FansOut, !Ref Tasks, ""]
          SCHEDULE: !Ref Schedule
          POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
      # The next tick is the retry. Lambda's own would only pile ticks up during an outage.
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 300
      Events:
        Tick:
          Type: Schedule
          Properties:
            Schedule: !Ref Schedule
            State: !If [IsScheduled, ENABLED, DISABLED]
        HealthCheck:
          Type: Schedule
          Properties:
            Schedule: rate(15 minutes)
            State: !If [IsScheduled, ENABLED, DISABLED]
            Input: '{"check": "health"}'

  CollectorLayer:
    Type: AWS::Serverless::LayerVersion
    Properties:
      ContentUri: layers/collector/
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete
    Metadata:
      # SAM's own Python build leaves no bytecode, which every cold start would then compile.
      BuildMethod: makefile
      BuildArchitecture: arm64

  CollectorRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns: !If
        - HasSubnets
        - - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: collector
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Scan]
                Resource: !GetAtt Sources.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Scan]
                Resource: !GetAtt SourceState.Arn
              - Effect: Allow
                Action: [dynamodb:Query]
                Resource: !Sub ${SourceState.Arn}/index/due
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:DeleteItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
                Resource: !GetAtt ListingsRaw.Arn
              # The change feed, from which the upgrade of format 3 recovers follow-up work.
              - Effect: Allow
                Action: [dynamodb:Query]
                Resource: !Sub ${ListingsRaw.Arn}/index/written
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource: !Sub ${Archive.Arn}/*
              # Working files, old rejects, and the payloads and detail pages of a listing that is erased.
              # Also the lists of format 3, once they have been moved.
              - Effect: Allow
                Action: [s3:DeleteObject]
                Resource:
                  - !Sub ${Archive.Arn}/work/*
                  - !Sub ${Archive.Arn}/passes/*
                  - !Sub ${Archive.Arn}/rejects/*
                  - !Sub ${Archive.Arn}/payloads/*
                  - !Sub ${Archive.Arn}/details/*
                  - !Sub ${Archive.Arn}/followups/*
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Archive.Arn
              - Effect: Allow
                Action: [ssm:GetParameter]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${SecretsPrefix}/*
              - Effect: Allow
                Action: [secretsmanager:GetSecretValue]
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${SecretsPrefix}/*
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CollectorLogs.Arn

  CollectorLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  WorkerFunction:
    Type: AWS::Serverless::Function
    Condition: FansOut
    # Lambda tries the queue when the function is attached to it.
    DependsOn: TaskQueuePolicy
    Properties:
      CodeUri: collector_fn/
      Handler: worker.handler
      Runtime: python3.13
      Architectures: [arm64]
      Timeout: !Ref TimeoutSeconds
      MemorySize: !Ref MemoryMegabytes
      Layers: [!Ref CollectorLayer]
      Role: !GetAtt CollectorRole.Arn
      VpcConfig: !If
        - HasSubnets
        - SubnetIds: !Split [",", !Ref Subnets]
          SecurityGroupIds: !Split [",", !Ref SecurityGroups]
        - !Ref AWS::NoValue
      LoggingConfig:
        LogGroup: !Ref CollectorLogs
      Environment:
        Variables:
          SOURCES_TABLE: !Ref Sources
          STATE_TABLE: !Ref SourceState
          LISTINGS_TABLE: !Ref ListingsRaw
          ARCHIVE_BUCKET: !Ref Archive
          POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
      Events:
        Tasks:
          Type: SQS
          Properties:
            Queue: !GetAtt Tasks.Arn
            # No batching window, which would bunch the tasks that the tick has spread out.
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            # Not reserved concurrency, which a new account has none of to spare.
            ScalingConfig: { MaximumConcurrency: !Ref WorkerConcurrency }

  Tasks:
    Type: AWS::SQS::Queue
    Condition: FansOut
    Properties:
      # Six times the longest timeout. A tick sends a lost task again long before that.
      VisibilityTimeout: 5400
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadTasks.Arn, maxReceiveCount: 5 }
      SqsManagedSseEnabled: true

  DeadTasks:
    Type: AWS::SQS::Queue
    Condition: FansOut
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  TaskQueuePolicy:
    Type: AWS::IAM::Policy
    Condition: FansOut
    Properties:
      PolicyName: tasks
      Roles: [!Ref CollectorRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [sqs:SendMessage, sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
            Resource: !GetAtt Tasks.Arn

  PublisherFunction:
    Type: AWS::Serverless::Function
    Condition: Publishes
    Properties:
      CodeUri: collector_fn/
      Handler: publisher.handler
      Runtime: python3.13
      Architectures: [arm64]
      Timeout: 60
      MemorySize: 256
      Layers: [!Ref CollectorLayer]
      Role: !GetAtt PublisherRole.Arn
      LoggingConfig:
        LogGroup: !Ref CollectorLogs
      Environment:
        Variables:
          EVENT_SOURCE: !Sub collector.${AWS::StackName}
          SOURCES_TABLE: !Ref Sources
          LISTINGS_TABLE: !Ref ListingsRaw
          ARCHIVE_BUCKET: !Ref Archive
          POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
      Events:
        Versions:
          Type: DynamoDB
          Properties:
            Stream: !GetAtt ListingsRaw.StreamArn
            StartingPosition: TRIM_HORIZON
            # Only versions have an event_id. The table's other items are written often, and are no news.
            FilterCriteria:
              Filters:
                - Pattern: '{"dynamodb": {"NewImage": {"event_id": {"S": [{"exists": true}]}}}}'
            BatchSize: 100
            MaximumBatchingWindowInSeconds: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            BisectBatchOnFunctionError: true
            MaximumRetryAttempts: 20
            DestinationConfig:
              OnFailure: { Type: SQS, Destination: !GetAtt UnpublishedEvents.Arn }

  PublisherRole:
    Type: AWS::IAM::Role
    Condition: Publishes
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      Policies:
        - PolicyName: publisher
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:DescribeStream, dynamodb:GetRecords, dynamodb:GetShardIterator]
                Resource: !GetAtt ListingsRaw.StreamArn
              # This action takes no resource.
              - Effect: Allow
                Action: [dynamodb:ListStreams]
                Resource: "*"
              # For facts: the source's table, the version before, and a record too large for its item.
              - Effect: Allow
                Action: [dynamodb:GetItem]
                Resource: [!GetAtt Sources.Arn, !GetAtt ListingsRaw.Arn]
              # The source's mend.
              - Effect: Allow
                Action: [dynamodb:BatchGetItem]
                Resource: !GetAtt ListingsRaw.Arn
              - Effect: Allow
                Action: [s3:GetObject]
                Resource: !Sub ${Archive.Arn}/payloads/*
              # Without it, S3 answers "denied" for a record that was purged, and the stream would wait on it.
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Archive.Arn
              # To take them out of events, since a record may repeat one.
              - Effect: Allow
                Action: [ssm:GetParameter]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${SecretsPrefix}/*
              - Effect: Allow
                Action: [secretsmanager:GetSecretValue]
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${SecretsPrefix}/*
              - Effect: Allow
                Action: [events:PutEvents]
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: !GetAtt UnpublishedEvents.Arn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CollectorLogs.Arn

  UnpublishedEvents:
    Type: AWS::SQS::Queue
    Condition: Publishes
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  WebFunction:
    Type: AWS::Serverless::Function
    Condition: ServesPage
    Properties:
      CodeUri: collector_fn/
      Handler: web.handler
      Runtime: python3.13
      Architectures: [arm64]
      # A request builds the index for two seconds, but the first also lists a source's whole change feed.
      Timeout: 180
      MemorySize: !Ref MemoryMegabytes
      # For the index.
      EphemeralStorage: { Size: 2048 }
      Layers: [!Ref CollectorLayer]
      Role: !GetAtt WebRole.Arn
      LoggingConfig:
        LogGroup: !Ref CollectorLogs
      Environment:
        Variables:
          SOURCES_TABLE: !Ref Sources
          STATE_TABLE: !Ref SourceState
          LISTINGS_TABLE: !Ref ListingsRaw
          ARCHIVE_BUCKET: !Ref Archive
          POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
          XDG_CACHE_HOME: /tmp
      # A browser cannot sign requests for IAM, so the page checks its own cookie.
      # SAM opens the URL only for a literal NONE.
      FunctionUrlConfig: { AuthType: NONE }

  WebRole:
    Type: AWS::IAM::Role
    Condition: ServesPage
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      Policies:
        - PolicyName: web
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Scan]
                Resource: !GetAtt Sources.Arn
              - Effect: Allow
                Action: [dynamodb:Scan]
                Resource: !GetAtt SourceState.Arn
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:Query]
                Resource: !GetAtt ListingsRaw.Arn
              - Effect: Allow
                Action: [dynamodb:Query]
                Resource: !Sub ${ListingsRaw.Arn}/index/written
              # Marks, and the log that tells each index of them. No listing, alert or source can be changed.
              - Effect: Allow
                Action: [dynamodb:PutItem]
                Resource: !GetAtt ListingsRaw.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: ["#marks", "#index"]
              - Effect: Allow
                Action: [dynamodb:DeleteItem]
                Resource: !GetAtt ListingsRaw.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: ["#index"]
              - Effect: Allow
                Action: [s3:GetObject]
                Resource:
                  - !Sub ${Archive.Arn}/payloads/*
                  - !Sub ${Archive.Arn}/details/*
              # The key that signs people in, the index, and the centres of postcodes.
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub ${Archive.Arn}/web/sign-in
                  - !Sub ${Archive.Arn}/work/_index/*
                  - !Sub ${Archive.Arn}/postcodes/*
              # A copy of the index that a purge has overtaken.
              - Effect: Allow
                Action: [s3:DeleteObject]
                Resource: !Sub ${Archive.Arn}/work/_index/*
              # Without it, S3 answers "denied" for a file that is absent.
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Archive.Arn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CollectorLogs.Arn

  SnapshotFunction:
    Type: AWS::Serverless::Function
    Condition: BuildsSnapshots
    Properties:
      CodeUri: collector_fn/
      Handler: snapshot.handler
      Runtime: python3.13
      Architectures: [arm64]
      Timeout: 300
      MemorySize: 1024
      Layers: [!Ref CollectorLayer]
      Role: !GetAtt SnapshotRole.Arn
      LoggingConfig:
        LogGroup: !Ref CollectorLogs
      Environment:
        Variables:
          SOURCES_TABLE: !Ref Sources
          STATE_TABLE: !Ref SourceState
          LISTINGS_TABLE: !Ref ListingsRaw
          ARCHIVE_BUCKET: !Ref Archive
          POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
      Events:
        Build:
          Type: Schedule
          Properties:
            Schedule: !Ref ToastmastersSchedule
            State: !If [IsScheduled, ENABLED, DISABLED]

  SnapshotRole:
    Type: AWS::IAM::Role
    Condition: BuildsSnapshots
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      Policies:
        - PolicyName: snapshots
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:Scan]
                Resource: !GetAtt Sources.Arn
              # It writes to raw-csv/ only to finish a move that a scrape left half done.
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub ${Archive.Arn}/raw-csv/*
                  - !Sub ${Archive.Arn}/snapshots/*
                  - !Sub ${Archive.Arn}/work/_toastmasters/*
              - Effect: Allow
                Action: [s3:DeleteObject]
                Resource:
                  - !Sub ${Archive.Arn}/snapshots/*
                  - !Sub ${Archive.Arn}/work/_toastmasters/*
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Archive.Arn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CollectorLogs.Arn

  SnapshotErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: BuildsSnapshots
    Properties:
      AlarmDescription: A Toastmasters snapshot could not be written, or no toastmasters source is applied.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - { Name: FunctionName, Value: !Ref SnapshotFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  Alarms:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref Alarms
      Protocol: email
      Endpoint: !Ref AlarmEmail

  UnhealthySourcesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub "A source is failing, silent or overdue, or an alert was given up. See collector status and collector alerts, with --store aws:${AWS::StackName}"
      Namespace: Collector
      MetricName: UnhealthySources
      Dimensions:
        - { Name: service, Value: !Ref AWS::StackName }
      # Two checks in a row, so that a failure which the early retries mend wakes nobody.
      Statistic: Minimum
      Period: 900
      EvaluationPeriods: 2
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: ignore
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]

  ScheduleStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    # A pause removes it, so that it warms up again afterwards.
    Condition: IsScheduled
    Properties:
      AlarmDescription: No tick has finished lately. The rule is disabled, or every invocation fails.
      # Every tick reports this, even as 0. The health check, which invokes the same function, does not.
      Namespace: Collector
      MetricName: FailedSources
      Dimensions:
        - { Name: service, Value: !Ref AWS::StackName }
      Statistic: SampleCount
      Period: 60
      EvaluationPeriods: !Ref StoppedAfterMinutes
      Threshold: 1
      ComparisonOperator: LessThanThreshold
      TreatMissingData: breaching
      # Without this, the time before the stack existed would count as time with no tick.
      WarmUpConfiguration: { WarmUpPeriodDurationInMinutes: !Ref StoppedAfterMinutes }
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]

  UnpublishedEventsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Publishes
    Properties:
      AlarmDescription: Some events did not reach EventBridge. collector changes --since still has them.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions:
        - { Name: QueueName, Value: !GetAtt UnpublishedEvents.QueueName }
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  DeadTasksAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: FansOut
    Properties:
      AlarmDescription: A message failed five times. It is not a task, or workers crash or cannot reach the store.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions:
        - { Name: QueueName, Value: !GetAtt DeadTasks.QueueName }
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  FunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An invocation failed. The store is unreachable, or the function crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - { Name: FunctionName, Value: !Ref CollectorFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  WorkerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: FansOut
    Properties:
      AlarmDescription: A worker crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - { Name: FunctionName, Value: !Ref WorkerFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  PublisherErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Publishes
    Properties:
      AlarmDescription: The function that publishes events crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - { Name: FunctionName, Value: !Ref PublisherFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  WebErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: ServesPage
    Properties:
      AlarmDescription: The function that serves the web page crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - { Name: FunctionName, Value: !Ref WebFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  # These wait for two periods in a row, since Lambda tries a throttled invocation again.
  FunctionThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda keeps refusing to start ticks, for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions:
        - { Name: FunctionName, Value: !Ref CollectorFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  WorkerThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: FansOut
    Properties:
      AlarmDescription: Lambda keeps refusing to start workers, for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions:
        - { Name: FunctionName, Value: !Ref WorkerFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  PublisherThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Publishes
    Properties:
      AlarmDescription: Lambda keeps refusing to start the function that publishes events, for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions:
        - { Name: FunctionName, Value: !Ref PublisherFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  WebThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: ServesPage
    Properties:
      AlarmDescription: Lambda keeps refusing to start the function that serves the web page, for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions:
        - { Name: FunctionName, Value: !Ref WebFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SnapshotThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: BuildsSnapshots
    Properties:
      AlarmDescription: Lambda keeps refusing to start the function that builds snapshots, for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions:
        - { Name: FunctionName, Value: !Ref SnapshotFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  Overview:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      # In a list of metrics, "..." repeats the row before it.
      DashboardBody: !Sub
        - |
            {"start": "-P1D", "widgets": [
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "New listings", "region": "${AWS::Region}", "stat": "Sum", "period": 3600, "metrics": [
                  ["Collector", "NewListings", "service", "${AWS::StackName}"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Unhealthy sources", "region": "${AWS::Region}", "stat": "Maximum", "period": 900, "metrics": [
                  ["Collector", "UnhealthySources", "service", "${AWS::StackName}"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Finished ticks", "region": "${AWS::Region}", "stat": "SampleCount", "period": 900, "metrics": [
                  ["Collector", "FailedSources", "service", "${AWS::StackName}"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Errors", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
                  ["AWS/Lambda", "Errors", "FunctionName", "${CollectorFunction}"]${Worker}${Publisher}${Web}${Snapshot}]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Throttles", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
                  ["AWS/Lambda", "Throttles", "FunctionName", "${CollectorFunction}"]${Worker}${Publisher}${Web}${Snapshot}]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Longest invocation", "region": "${AWS::Region}", "stat": "Maximum", "period": 300, "metrics": [
                  ["AWS/Lambda", "Duration", "FunctionName", "${CollectorFunction}"]${Worker}${Publisher}${Web}${Snapshot}]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Write units", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
                  ["AWS/DynamoDB", "ConsumedWriteCapacityUnits", "TableName", "${ListingsRaw}"], ["...", "${SourceState}"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Read units", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
                  ["AWS/DynamoDB", "ConsumedReadCapacityUnits", "TableName", "${ListingsRaw}"], ["...", "${SourceState}"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Throttled writes", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
                  ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${ListingsRaw}"], ["...", "${SourceState}"]]}},
              {"type": "log", "width": 24, "height": 6, "properties": {
                "title": "Failed sources", "region": "${AWS::Region}", "view": "table",
                "query": "SOURCE '${CollectorLogs}' | filter message = 'Source failed' | fields @timestamp, source_id, error.kind, error.message | sort @timestamp desc | limit 50"}}
            ]}
        - Worker: !If [FansOut, !Sub ', ["...", "${WorkerFunction}"]', ""]
          Publisher: !If [Publishes, !Sub ', ["...", "${PublisherFunction}"]', ""]
          Web: !If [ServesPage, !Sub ', ["...", "${WebFunction}"]', ""]
          Snapshot: !If [BuildsSnapshots, !Sub ', ["...", "${SnapshotFunction}"]', ""]

  # CloudFormation names the tables and the bucket. A fixed name on a retained one would block the next stack.
  Sources:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      DeletionProtectionEnabled: !If [IsProtected, true, !Ref AWS::NoValue]
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
      AttributeDefinitions:
        - { AttributeName: source_id, AttributeType: S }
      KeySchema:
        - { AttributeName: source_id, KeyType: HASH }

  SourceState:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      DeletionProtectionEnabled: !If [IsProtected, true, !Ref AWS::NoValue]
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
      AttributeDefinitions:
        - { AttributeName: source_id, AttributeType: S }
        - { AttributeName: due_shard, AttributeType: S }
        - { AttributeName: next_run_at, AttributeType: S }
      KeySchema:
        - { AttributeName: source_id, KeyType: HASH }
      GlobalSecondaryIndexes:
        # Keys only, so that saving a cursor costs no write to the index.
        - IndexName: due
          KeySchema:
            - { AttributeName: due_shard, KeyType: HASH }
            - { AttributeName: next_run_at, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }

  ListingsRaw:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      DeletionProtectionEnabled: !If [IsProtected, true, !Ref AWS::NoValue]
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
      AttributeDefinitions:
        - { AttributeName: source_id, AttributeType: S }
        - { AttributeName: source_item_id, AttributeType: S }
        - { AttributeName: at, AttributeType: S }
      KeySchema:
        - { AttributeName: source_id, KeyType: HASH }
        - { AttributeName: source_item_id, KeyType: RANGE }
      GlobalSecondaryIndexes:
        # The change feed. Every release has written both keys, so it covers what is already stored.
        - IndexName: written
          KeySchema:
            - { AttributeName: source_id, KeyType: HASH }
            - { AttributeName: at, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
      StreamSpecification: !If [Publishes, { StreamViewType: NEW_IMAGE }, !Ref AWS::NoValue]

  Archive:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: { SSEAlgorithm: AES256 }
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  ArchivePolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Archive
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: RefusePlainHttp
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Archive.Arn, !Sub "${Archive.Arn}/*"]
            Condition:
              Bool: { "aws:SecureTransport": "false" }

Outputs:
  FunctionName:
    Value: !Ref CollectorFunction
  SourcesTable:
    Value: !Ref Sources
  StateTable:
    Value: !Ref SourceState
  ListingsTable:
    Value: !Ref ListingsRaw
  ArchiveBucket:
    Value: !Ref Archive
  AlarmTopic:
    Value: !Ref Alarms
  TaskQueue:
    Condition: FansOut
    Value: !Ref Tasks
  WebPageUrl:
    Condition: ServesPage
    Value: !GetAtt WebFunctionUrl.FunctionUrl
  SnapshotFunctionName:
    Condition: BuildsSnapshots
    Value: !Ref SnapshotFunction
  LogGroup:
    Value: !Ref CollectorLogs
  DashboardName:
    Condition: HasDashboard
    Value: !Ref Overview
