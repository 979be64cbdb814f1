"""ovc, the converter of OpenVINO from 2023.1 on."""
