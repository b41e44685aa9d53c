"""Methods that join one kind of model to the studies: calibration to images, and rule learning."""
