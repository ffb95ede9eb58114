/** Stock Firefox and WebKitGTK, which Playwright cannot drive. Neither can reach anything but loopback. */
import { once } from "node:events";
import { createServer } from "node:http";
import { Builder } from "selenium-webdriver";
import { findFreePort } from "selenium-webdriver/net/portprober";
import { DriverService } from "selenium-webdriver/remote";
import { findFirefox, findGeckodriver } from "./conda";
import { installBrowserPackages } from "./debian";
import { scratch } from "./files";
import { launch } from "./processes";

/** A limit for what hangs on a slow machine, not a speed target. */
export const PATIENCE_MS = 300_000;
const START_MS = 90_000;

/** Added to geckodriver's own, which turn off updates, telemetry and the first-run pages. */
const FIREFOX_PREFERENCES = {
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disablePrefetch": true,
  "network.proxy.allow_bypass": false,
  "network.proxy.failover_direct": false,
  "network.trr.mode": 5,
  "dom.push.connection.enabled": false,
  "media.gmp-manager.updateEnabled": false,
  "browser.region.network.url": "",
  "browser.newtabpage.enabled": false,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
};

/** Its optimising wasm compiler would take longer over onnxruntime than the tests do. */
const WEBKIT_VARIABLES = { WEBKIT_DISABLE_COMPOSITING_MODE: "1", JSC_useOMGJIT: "false" };

/** Every request that is not for loopback comes here, and gets no further. */
async function refusingProxy() {
  // With no listener for them, tunnels are closed.
  const server = createServer((_, response) => response.writeHead(403).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = `127.0.0.1:${server.address().port}`;
  return {
    capability: { proxyType: "manual", httpProxy: address, sslProxy: address, noProxy: ["127.0.0.1", "localhost"] },
    close: () => server.close().closeAllConnections(),
  };
}

/** The browser gets a home of its own, and none of this machine's proxies, displays or message buses. */
async function openSession(program, capabilities, variables) {
  const home = scratch();
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, DBUS_SESSION_BUS_ADDRESS: "disabled:", ...variables };
  const port = await findFreePort("127.0.0.1");
  const service = new DriverService(program, { hostname: "127.0.0.1", port, args: [`--port=${port}`], env });
  const proxy = await refusingProxy();
  const stop = () => service.kill().finally(proxy.close);
  // Ending the driver fails the request for a session.
  const watchdog = setTimeout(() => service.kill(), START_MS);
  try {
    const driver = await new Builder()
      .disableEnvironmentOverrides()
      .usingServer(await service.start(START_MS))
      .withCapabilities({ ...capabilities, proxy: proxy.capability, timeouts: { script: PATIENCE_MS } })
      .build();
    return { driver, close: () => driver.quit().finally(stop) };
  } catch (error) {
    await stop();
    throw error;
  } finally {
    clearTimeout(watchdog);
  }
}

export function openFirefox() {
  installBrowserPackages();
  const options = { binary: findFirefox(), args: ["-headless"], prefs: FIREFOX_PREFERENCES };
  // Without this variable, a release build ignores `services.settings.server`.
  const variables = { MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" };
  return openSession(findGeckodriver(), { browserName: "firefox", "moz:firefoxOptions": options }, variables);
}

/** Its automated sessions are private windows. */
export async function openWebKit() {
  installBrowserPackages();
  const display = launch(["Xvfb", "-displayfd", 1, "-nolisten", "tcp", "-noreset"]);
  const endDisplay = () => (display.child.kill(), display.done);
  try {
    const variables = { DISPLAY: `:${await display.printed(/^\d+$/m)}`, ...WEBKIT_VARIABLES };
    const open = () => openSession("WebKitWebDriver", { browserName: "MiniBrowser" }, variables);
    // On a busy machine the browser can end as it starts, and its driver then never answers.
    const { driver, close } = await open().catch(open);
    return { driver, close: () => close().finally(endDisplay) };
  } catch (error) {
    await endDisplay();
    throw error;
  }
}
