# One workstation: the service, its own Ray on the container's loopback, and a folder as the store.
name: yolotune
services:
  yolotune:
    build:
      context: ..
      args:
        CUDA: ${CUDA:-cu130}
    init: true
    restart: unless-stopped
    ports:
      - 127.0.0.1:8000:8000
    environment:
      # Unset, one is made and printed at the first start.
      - YOLOTUNE_TOKEN
    volumes:
      - store:/data
      - cache:/cache
    shm_size: 16gb
    stop_grace_period: 45s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      start_period: 2m
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
volumes:
  store:
  cache:
