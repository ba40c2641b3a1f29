# FERRY_TOKEN=$(openssl rand -hex 32) docker compose up --build
services:
  ferry:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    image: ferry
    restart: unless-stopped
    environment:
      FERRY_TOKEN: ${FERRY_TOKEN:?set it to a long random text}
    ports: ["127.0.0.1:7380:7380"]
    volumes:
      - ./ferry.yaml:/etc/ferry/ferry.yaml:ro
      - data:/var/lib/ferry
    # Above shutdown.timeout in ferry.yaml.
    stop_grace_period: 40s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  # "docker compose down --volumes" deletes the messages in it.
  data:
