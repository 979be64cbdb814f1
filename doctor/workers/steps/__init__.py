"""The functions from which the script of a cure is put together. They need only TensorFlow and OpenVINO."""
