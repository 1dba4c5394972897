"""What is shown in a browser, apart from the training view, which is nerfstudio's and is in studio/."""
