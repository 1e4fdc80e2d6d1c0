# Only the API, in front of a Ray cluster and an S3 server that are already there. No secret is generated.
api:
  existingSecret: lab-yolotune-token
ray:
  address: http://ray-head.example.org:8265
  existingSecret: lab-ray-token
store:
  address: s3://lab/yolotune
  endpoint: https://s3.example.org
  existingSecret: lab-s3-keys
