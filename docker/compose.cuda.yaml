# On top of compose.yaml: the CUDA image, with one GPU.
services:
  ear:
    image: ear:cuda
    build:
      args:
        DEVICE: cuda
        CUDA_COMPUTE_CAP: ${CUDA_COMPUTE_CAP:-90}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
