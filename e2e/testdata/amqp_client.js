// Sends one request to the queue "requests", and prints what its reply is like. Arguments: port, authority's file, user, token.
const fs = require('fs');
const rhea = require('rhea');

const [port, authority, username, password] = process.argv.slice(-4);
const connection = rhea.connect({host: '127.0.0.1', servername: 'localhost', port, transport: 'tls', ca: [fs.readFileSync(authority)], username, password, reconnect: false});
const replies = connection.open_receiver({source: {dynamic: true}});
replies.on('receiver_open', () => connection.open_sender('requests').once('sendable', ({sender}) => sender.send({
  message_id: 'request-1', reply_to: replies.source.address, durable: true,
  application_properties: {count: rhea.types.wrap_int(3)}, body: {item: 'größe 😀', sizes: [1, 2.5, null]},
})));
replies.on('message', ({message}) => {
  console.log(message.correlation_id, message.body.content.length);
  connection.close();
});
