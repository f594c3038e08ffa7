import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { IntlProvider } from "use-intl";
import { cache } from "./api/cache";
import { App } from "./App";
import { selectLocale, loadMessages, type Messages } from "./i18n/locale";
import { startRouting } from "./route";
import { startSession } from "./session/token";
import { watchVisibility } from "./session/visibility";
import { startFocusRecovery } from "./ui/focus";
import "./styles/index.css";

startSession();
startRouting();
watchVisibility();
startFocusRecovery();

const { language, tag } = selectLocale(new URLSearchParams(location.search).get("lang"), navigator.languages);
document.documentElement.lang = language;
loadMessages(language).then(renderApp, () => document.getElementById("unloaded")!.removeAttribute("hidden"));

function renderApp(messages: Messages): void {
  document.title = messages.list.title;
  createRoot(document.getElementById("root")!).render(
    <StrictMode>
      <IntlProvider locale={tag} messages={messages} timeZone={Intl.DateTimeFormat().resolvedOptions().timeZone}>
        <QueryClientProvider client={cache}>
          <App />
        </QueryClientProvider>
      </IntlProvider>
    </StrictMode>,
  );
}
