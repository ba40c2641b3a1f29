// Ferry's advice names flags and commands. In the console it names what is on the screen.

const phrases = [
  [/(delete the bridge) with --force \(force=true\)/g, '$1'],
  [/with --force \(force=true\)/g, 'by ticking Force'],
  [/, with --to \(to=\)/g, ', by naming it under To'],
  [/look again, and repeat it$/g, 'check again'],
  [/the dry run showed/g, 'the check showed'],
  [/see "?ferry cluster status"?/g, 'see the Cluster page'],
  [/use "ferry cluster forget [^"]*"/g, 'forget it on the Cluster page'],
  [/use "ferry cluster migrate"/g, 'migrate it on the Cluster page'],
];

export const reworded = (text) => phrases.reduce((result, [phrase, words]) => result.replace(phrase, words), text);
