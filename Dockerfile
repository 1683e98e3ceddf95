FROM python:3.11-slim-bookworm AS build
# The compiler is for iisignature, and stays out of the final image.
RUN apt-get update && apt-get install -y --no-install-recommends g++ && pip install uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY migrations migrations
COPY service service
RUN UV_PROJECT_ENVIRONMENT=/opt/sigchart uv sync --frozen --no-dev --no-editable --extra signatures

FROM python:3.11-slim-bookworm
RUN useradd --create-home --uid 10001 sigchart && install -d -o sigchart -m 700 /data
COPY --from=build /opt/sigchart /opt/sigchart
ENV PATH=/opt/sigchart/bin:$PATH SIGCHART_DATA_DIR=/data
USER sigchart
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["sigchart"]
CMD ["serve", "--host", "0.0.0.0"]
