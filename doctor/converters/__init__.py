"""What each OpenVINO release accepts, and the command for it."""
