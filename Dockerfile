# The image of taskhook-server. docs/server.md has its settings.
FROM node:26-trixie-slim AS page
WORKDIR /source
COPY . .
RUN npm --prefix web ci && npm --prefix web run build -- --outDir /page

FROM rust:1.100-trixie AS server
WORKDIR /source
COPY . .
COPY --from=page /page /page
RUN TASKHOOK_PAGE=/page cargo build --locked --release --package taskhook-server

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=server /source/target/release/taskhook-server /taskhook-server
ENV LISTEN=0.0.0.0:8080 METRICS_LISTEN=0.0.0.0:9464
EXPOSE 8080 9464
ENTRYPOINT ["/taskhook-server"]
