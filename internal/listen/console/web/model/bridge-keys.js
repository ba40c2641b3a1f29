// The keys of a bridge that the form has fields for, besides its endpoints and notes.
// "usual" is what Ferry takes if neither the field nor defaults.bridges gives a value.

const yesNo = ['true', 'false'];

export const mainKeys = [
  { name: 'qos', label: 'Guarantee', usual: 'exactly-once', choices: ['exactly-once', 'duplicate-okay', 'at-most-once'], hint: 'duplicate-okay may repeat messages after a failure; at-most-once may lose them.' },
  { name: 'selector', label: 'Selector', usual: 'All messages', hint: "Forward only what matches, such as region = 'eu'." },
];

export const placementGroup = {
  title: 'Placement in the cluster',
  keys: [
    { name: 'placement.members', label: 'Members that may run it', usual: 'Any member', hint: 'Their names, with commas between them.' },
    { name: 'placement.preferred', label: 'Preferred member', usual: 'None' },
    {
      name: 'placement.migration', label: 'Migration', usual: 'on-failure', choices: ['on-failure', 'always', 'off'],
      hint: 'on-failure moves it when its member fails or stops; always also moves it back, or to even out the load; off has it wait for its member.',
    },
  ],
};

export const keyGroups = [
  {
    title: 'Doubt and degradation',
    keys: [
      { name: 'in_doubt', label: 'When in doubt', usual: 'hold', choices: ['hold', 'resend', 'skip'], hint: 'hold waits for you, resend may repeat, and skip makes dead letters.' },
      { name: 'allow_degradation', label: 'Allow a weaker guarantee', usual: 'false', choices: yesNo, hint: 'Run at the best level that the two ends allow.' },
    ],
  },
  {
    title: 'Taking from the source',
    keys: [
      { name: 'started', label: 'Started', usual: 'true', choices: yesNo, hint: 'false defines the bridge and leaves it stopped.' },
      { name: 'unmatched', label: 'Unmatched messages', usual: 'left behind', choices: ['drop', 'dead-letter'], hint: 'Needed with a selector on a RabbitMQ queue or a JetStream work queue.' },
      { name: 'on_expiry', label: 'Expired messages', usual: 'dead-letter', choices: ['dead-letter', 'discard'], hint: 'For those that expire before the target takes them. A queue or topic of this Ferry has its own default.' },
      { name: 'durable', label: 'Durable', usual: 'true', choices: yesNo, hint: "Keep a topic's subscription while the bridge is down." },
      { name: 'subscription', label: 'Subscription', usual: 'ferry.INSTANCE.BRIDGE', hint: 'Its name at the source.' },
      { name: 'async', label: 'Asynchronous', usual: 'true', choices: yesNo, hint: 'false polls the source, and holds one batch at most.' },
      { name: 'buffer.bytes', label: 'Buffer', usual: '0', hint: 'Keep taking this much, such as 5GiB, while the target is away.' },
    ],
  },
  {
    title: 'Batches and rate',
    keys: [
      { name: 'batch.size', label: 'Messages in a batch', usual: '1000' },
      { name: 'batch.bytes', label: 'Bytes in a batch', usual: '4MiB' },
      { name: 'batch.interval', label: 'Wait for a batch to fill', usual: '0s' },
      { name: 'transaction_timeout', label: 'Time-out of a batch', usual: '30s' },
      { name: 'rate_limit.messages', label: 'Most messages a second', usual: 'No limit' },
      { name: 'rate_limit.bytes', label: 'Most bytes a second', usual: 'No limit' },
    ],
  },
  {
    title: 'Reconnecting',
    keys: [
      { name: 'reconnect.min', label: 'First delay', usual: '15s' },
      { name: 'reconnect.increment', label: 'Added after each failure', usual: '5s' },
      { name: 'reconnect.max', label: 'Longest delay', usual: '60s' },
      { name: 'max_idle', label: 'Check a quiet link after', usual: '60s' },
    ],
  },
  {
    title: 'Reshaping and logging',
    keys: [
      { name: 'transform', label: 'Transform', usual: 'None', hint: 'Steps in JSON, such as [{"set": {"key": "{json.id}"}}, {"remove": ["json.email"]}].' },
      { name: 'log_messages', label: 'Log of each message', usual: 'Nothing', hint: 'Paths with commas between them, such as id, json.order.' },
    ],
  },
  {
    title: 'Replies and loops',
    keys: [
      { name: 'reply_to', label: 'Reply address', usual: 'As it came', hint: 'Replaces one that means nothing at the target.' },
      { name: 'max_hops', label: 'Most hops', usual: '8', hint: 'A message that has crossed this many bridges is a dead letter.' },
    ],
  },
];
