// Serves HTTPS over TLS 1.2, and asks for renegotiation after each request. Prints its port, and runs until it is killed.
const [pemPath, behaviour] = process.argv.slice(1);
const pem = require("node:fs").readFileSync(pemPath);

const server = require("node:https").createServer({ key: pem, cert: pem, maxVersion: "TLSv1.2" }, (request, response) =>
  request.resume().on("end", () => {
    const { socket } = request;
    // Not reading keeps OpenSSL from answering the client's `no_renegotiation` with an alert of its own.
    if (behaviour !== "alert") socket._handle.readStop();
    socket.renegotiate({ requestCert: true, rejectUnauthorized: false }, () => response.end("ok"));
    if (behaviour === "close") setTimeout(() => socket.destroy(), 200);
  }),
);
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
