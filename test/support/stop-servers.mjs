export default async function stopServers() {
  await Promise.all(globalThis.servers.map((server) => server.stop()));
}
